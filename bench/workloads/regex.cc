// Only ever compiled: <regex> keeps an optimiser busy for seconds, deep in its own recursion.
#include <map>
#include <regex>
#include <string>

std::map<std::string, int> count_matches(const std::string &text, const std::string &pattern)
{
	const std::regex expression(pattern);
	std::map<std::string, int> counts;

	for (std::sregex_iterator i(text.begin(), text.end(), expression), end; i != end; ++i)
		counts[i->str()]++;
	return counts;
}

std::string hide_addresses(const std::string &text)
{
	return std::regex_replace(text, std::regex(R"((\w+)@[\w.]+)"), "$1@...");
}
