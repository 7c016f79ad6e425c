// Input for gcc.sh: a small inverted index.
#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <vector>

using Index = std::map<std::string, std::set<size_t>>;

Index index_lines(const std::vector<std::string> &lines)
{
    Index index;
    for (size_t number = 0; number < lines.size(); number++) {
        const std::string &line = lines[number];
        for (size_t start = 0; start < line.size();) {
            size_t end = std::min(line.find(' ', start), line.size());
            if (end > start)
                index[line.substr(start, end - start)].insert(number);
            start = end + 1;
        }
    }
    return index;
}

std::vector<std::string> commonest_words(const Index &index, size_t count)
{
    std::vector<std::pair<size_t, std::string>> ranked;
    for (const auto &entry : index)
        ranked.emplace_back(entry.second.size(), entry.first);
    std::sort(ranked.rbegin(), ranked.rend());
    std::vector<std::string> words;
    for (size_t i = 0; i < count && i < ranked.size(); i++)
        words.push_back(ranked[i].second);
    return words;
}
