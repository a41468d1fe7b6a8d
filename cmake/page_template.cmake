# A script that makes the C file OUTPUT of the folder WEB. web/profile.d.ts says how.
cmake_minimum_required(VERSION 3.16)

# As a Content-Security-Policy names a text: by its SHA-256, in base64.
function(hash_source result text)
  set(alphabet "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/")
  string(SHA256 hex "${text}")
  string(REGEX MATCHALL "..." groups "${hex}00")
  foreach(group ${groups})
    foreach(shift 6 0)
      math(EXPR index "0x${group} >> ${shift} & 63")
      string(SUBSTRING "${alphabet}" ${index} 1 digit)
      string(APPEND digits "${digit}")
    endforeach()
  endforeach()
  string(SUBSTRING "${digits}" 0 43 digits)
  set(${result} "'sha256-${digits}='" PARENT_SCOPE)
endfunction()

# Replaces each tag in `page` that names a file with an element that holds it. Gives their hashes.
function(inline_files element pattern hashes)
  string(REGEX MATCHALL "${pattern}" tags "${page}")
  foreach(tag ${tags})
    string(REGEX REPLACE "${pattern}" "\\1" name "${tag}")
    file(READ ${WEB}/${name} text)
    string(TOLOWER "${text}" lowered)
    if(lowered MATCHES "</${element}|<!--")
      message(FATAL_ERROR "${name} cannot be inlined, as it holds '${CMAKE_MATCH_0}'")
    endif()
    hash_source(hash "\n${text}")
    string(APPEND all " ${hash}")
    string(REPLACE "${tag}" "<${element}>\n${text}</${element}>" page "${page}")
  endforeach()
  set(page "${page}" PARENT_SCOPE)
  set(${hashes} "${all}" PARENT_SCOPE)
endfunction()

function(append_array name text)
  file(WRITE ${OUTPUT}.part "${text}")
  file(READ ${OUTPUT}.part hex HEX)
  file(REMOVE ${OUTPUT}.part)
  string(REGEX REPLACE "(................................)" "\\1\n" hex "${hex}")
  string(REGEX REPLACE "([0-9a-f][0-9a-f])" "\\\\x\\1" bytes "${hex}")
  string(REPLACE "\n" "\"\n\t\"" bytes "${bytes}")
  set(code "${code}\nconst char ${name}[] =\n\t\"${bytes}\";\n" PARENT_SCOPE)
endfunction()

file(READ ${WEB}/index.html page)
if(NOT page MATCHES "<meta charset[^>]*>")
  message(FATAL_ERROR "index.html has no <meta charset> for the policy to follow")
endif()
set(charset "${CMAKE_MATCH_0}")

inline_files(style "<link rel=\"stylesheet\" href=\"([^\"]+)\" */?>" styles)
inline_files(script "<script src=\"([^\"]+)\"></script>" scripts)
string(JOIN "; " policy "default-src 'none'" "script-src${scripts}" "style-src${styles}"
  "img-src data:" "base-uri 'none'" "form-action 'none'")
string(REPLACE "${charset}"
  "${charset}\n<meta http-equiv=\"Content-Security-Policy\" content=\"${policy}\" />"
  page "${page}")

string(FIND "${page}" "<script>" first_script)
string(SUBSTRING "${page}" 0 ${first_script} head)
string(SUBSTRING "${page}" ${first_script} -1 tail)

set(code "#include \"output/page/page_packer.h\"\n")
append_array(page_head "${head}<script id=\"profile\" type=\"application/octet-stream\">")
append_array(page_tail "</script>\n${tail}")
file(WRITE ${OUTPUT} "${code}")
