// Input for clang.sh: little code, but heavy headers and many template instantiations.
#include <map>
#include <regex>
#include <string>
#include <vector>

int count_words(const std::string &text)
{
    std::map<std::string, std::vector<int>> words;
    std::regex word("[a-z]+");
    for (std::sregex_iterator match(text.begin(), text.end(), word), end; match != end; ++match)
        words[match->str()].push_back(1);
    return (int)words.size();
}
