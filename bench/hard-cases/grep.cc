// Input for optimizer.sh: much library code for few lines.
#include <filesystem>
#include <fstream>
#include <future>
#include <iostream>
#include <map>
#include <regex>

using Counts = std::map<std::string, size_t>;

static Counts count_matches(const std::filesystem::path &path, const std::regex &pattern)
{
    Counts counts;
    std::ifstream file(path);
    for (std::string line; std::getline(file, line);)
        for (std::sregex_iterator match(line.begin(), line.end(), pattern), end; match != end;
             ++match)
            counts[std::regex_replace(match->str(), pattern, "<$&>")]++;
    return counts;
}

void grep(const char *expression, const char *folder)
{
    const std::regex pattern(expression);
    std::vector<std::future<Counts>> results;
    for (const auto &entry : std::filesystem::recursive_directory_iterator(folder))
        results.push_back(std::async(count_matches, entry.path(), pattern));
    for (auto &result : results)
        for (const auto &[text, count] : result.get())
            std::cout << count << ' ' << text << '\n';
}
