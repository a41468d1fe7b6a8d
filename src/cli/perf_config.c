#include "cli/perf_config.h"

#include <stdio.h>
#include <strings.h>

bool perf_config_get(const char *home, const char *section, const char *key, struct buffer *value)
{
	AUTO_BUFFER struct buffer usual = { 0 };

	put_format(&usual, "%s/.perfconfig", home);

	FILE *file = fopen(getenv("PERF_CONFIG") ?: buffer_text(&usual), "re");
	char line[4096], current[64] = "", name[64], text[sizeof line];

	while (file && fgets(line, sizeof line, file)) {
		if (sscanf(line, " [ %63[^] ]", current) == 1 || strcasecmp(current, section) != 0)
			continue;
		if ((sscanf(line, " %63[^= \t] = \"%4095[^\"]", name, text) == 2 ||
		     sscanf(line, " %63[^= \t] = %4095[^#; \t\r\n]", name, text) == 2) &&
		    strcasecmp(name, key) == 0) {
			value->size = 0;
			put_text(value, text);
		}
	}
	if (file)
		fclose(file);
	return value->size;
}
