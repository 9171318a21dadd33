#include "cli/completion.h"

#include "base/text.h"

namespace keysieve {
namespace {

// Both shells read this. It takes the words so far, the last of them unfinished, and sets
// `offered`.
std::string Offering(std::span<const Completions> commands) {
  std::vector<std::string> known;
  std::string cases;
  for (const auto& [command, words, options] : commands) {
    if (!command.empty()) known.push_back(command);
    cases += Cat("    '", command, "':-*) offered='", Join(options, " "), "' ;;\n");
    if (!words.empty())
      cases += Cat("    '", command, "':*) offered='", Join(words, " "), "' ;;\n");
  }
  return Cat(R"(_keysieve_offer() {
  local at=''
  while [ $# -gt 1 ]; do
    case $at/$1 in
      )",
             Join(known, "|"), R"() at=$at/$1 ;;
    esac
    case $1:$2 in
      shadow:-*) ;;
      shadow:*|-c:*|--config:*|--node:*) [ $# -eq 2 ] && return ;;
    esac
    shift
  done
  case $at:$1 in
)",
             cases, "  esac\n}\n");
}

constexpr const char* kBash = R"sh(_keysieve() {
  local offered=''
  _keysieve_offer "${COMP_WORDS[@]:1:COMP_CWORD}"
  mapfile -t COMPREPLY < <(compgen -W "$offered" -- "${COMP_WORDS[COMP_CWORD]}")
}
complete -o default -F _keysieve keysieve
)sh";

// It works both when it is sourced, and as a file _keysieve in $fpath.
constexpr const char* kZsh = R"sh(_keysieve() {
  local offered=''
  _keysieve_offer "${(@)words[2,CURRENT]}"
  compadd -- ${=offered} || _files
}
if [[ $funcstack[1] == _keysieve ]]; then _keysieve; else compdef _keysieve keysieve; fi
)sh";

}  // namespace

std::string CompletionScript(const std::string& shell, std::span<const Completions> commands) {
  if (shell == "bash") return Offering(commands) + kBash;
  return Cat("#compdef keysieve\n", Offering(commands), kZsh);
}

}  // namespace keysieve
