// Makes up log lines, matches them and ranks their paths, for as many seconds as it is told.
#include <algorithm>
#include <ctime>
#include <iostream>
#include <map>
#include <random>
#include <regex>
#include <sstream>
#include <unordered_map>

namespace
{
using Totals = std::unordered_map<std::string, std::vector<int>>;

std::string make_line(std::mt19937 &random)
{
	std::ostringstream line;

	line << (random() % 4 ? "GET" : "POST") << " /shop/" << random() % 40 << "/item/"
	     << random() % 300 << ' ' << random() % 9000;
	return line.str();
}

std::multimap<int, std::string> rank(Totals &totals)
{
	std::multimap<int, std::string> by_median;

	for (auto &[path, sizes] : totals) {
		std::sort(sizes.begin(), sizes.end());
		by_median.emplace(sizes[sizes.size() / 2], path);
	}
	return by_median;
}
} // namespace

int main(int argc, char **argv)
{
	double seconds = argc > 1 ? std::stod(argv[1]) : 1;
	std::mt19937 random(1);
	std::string largest;

	while (std::clock() < seconds * CLOCKS_PER_SEC) {
		const std::regex request(R"((GET|POST) (/\w+/\d+)\S* (\d+))");
		Totals totals;
		std::smatch parts;

		for (int i = 0; i < 2000; i++)
			if (auto line = make_line(random); std::regex_match(line, parts, request))
				totals[parts[2]].push_back(std::stoi(parts[3]));
		largest = rank(totals).rbegin()->second;
	}
	std::cout << largest << '\n';
}
