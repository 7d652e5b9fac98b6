// The parser of rules: the tree that it builds, and where it points when it cannot.
#include "rules/syntax.hpp"

#include "fixtures.hpp"

namespace ceras::test {
namespace {

using rules::Expr;
using rules::parseStatement;

/// In prefix form, with every bracket.
std::string treeOf(const Expr& expr) {
  std::string text = expr.text;
  if (expr.kind == Expr::Number) text = fmt::format("#{}", expr.number);
  if (expr.kind == Expr::Text) text = "'" + text + "'";
  if (expr.kind == Expr::List) text = "list";
  if (expr.kind == Expr::Call) text = "call " + text;
  if (expr.kind == Expr::Member) text = "." + text;
  if (expr.kind == Expr::Index) text = "at";
  if (expr.kind == Expr::Spread) text = "..." + text;
  if (expr.optional) text += "?";
  for (const Expr& item : expr.items) text += " " + treeOf(item);
  if (!expr.items.empty()) text = "(" + text + ")";
  if (!expr.label.empty()) text = expr.label + ":" + text;
  return expr.key.empty() ? text : expr.key + "=" + text;
}

/// Empty if it parses. Any other kind of error fails the test.
std::string errorOf(const std::string& text) {
  try {
    parseStatement(text);
  } catch (const rules::SourceError& error) {
    return error.what();
  }
  return {};
}

std::string repeated(const std::string& text, int count) {
  std::string all;
  while (count-- > 0) all += text;
  return all;
}

using Table = std::vector<std::pair<std::string, std::string>>;

TEST_CASE("each form of the rule language parses to its tree") {
  for (const auto& [text, tree] : Table{
           {"Relu(c:Conv(x, w, b?))", "(call Relu c:(call Conv x w b?))"},
           {"t = Conv(x, ...c, pads=[1, 2,],)", "t:(call Conv x ...c pads=(list #1 #2))"},
           {"t == u", "(== t u)"},
           {"f(a == 1, b=c == 2)", "(call f (== a #1) b=(== c #2))"},
           {"-x.shape[-1]", "(- (at (.shape x) #-1))"},
           {"1 - -2.5e-1 - --3", "(- (- #1 #-0.25) #3)"},
           {R"(["it's", 'a "b", ]', '', []])", R"((list 'it's' 'a "b", ]' '' list))"},
           {"notes or order in index and not_1", "(or notes (and (in order index) not_1))"},
           {"not1 and not(a)", "(and not1 (not a))"},
           {"\tf (\r\n größe , _ )\n", "(call f größe _)"},
       }) {
    CAPTURE(text);
    CHECK(treeOf(parseStatement(text)) == tree);
  }
}

/// An expression with only the brackets that Python would need, and the tree that it stands for.
struct Spelled {
  enum Level { Or, And, Not, Comparison, Sum, Product, Negation, Atom };

  std::string text;
  std::string tree;
  int level = Atom;

  std::string within(int least) const { return level >= least ? text : "(" + text + ")"; }
};

Spelled randomExpression(Random& random, int depth) {
  static const std::vector<std::pair<std::string, int>> infixes{
      {"or", Spelled::Or},         {"and", Spelled::And},       {"==", Spelled::Comparison},
      {"!=", Spelled::Comparison}, {"<", Spelled::Comparison},  {"<=", Spelled::Comparison},
      {">", Spelled::Comparison},  {">=", Spelled::Comparison}, {"in", Spelled::Comparison},
      {"+", Spelled::Sum},         {"-", Spelled::Sum},         {"*", Spelled::Product},
      {"/", Spelled::Product},     {"%", Spelled::Product}};
  if (depth == 0 || between(random, 0, 5) == 0) {
    const std::string name = fmt::format("v{}", between(random, 0, 99));
    return {name, name};
  }
  const Spelled a = randomExpression(random, depth - 1);
  const Spelled b = randomExpression(random, depth - 1);
  switch (between(random, 0, 13)) {
    case 0: return {"not " + a.within(Spelled::Not), "(not " + a.tree + ")", Spelled::Not};
    case 1: return {"-" + a.within(Spelled::Negation), "(- " + a.tree + ")", Spelled::Negation};
    case 2: return {a.within(Spelled::Atom) + ".m", "(.m " + a.tree + ")"};
    case 3:
      return {a.within(Spelled::Atom) + "[" + b.text + "]", "(at " + a.tree + " " + b.tree + ")"};
    case 4:
      return {"f(" + a.text + ", k=" + b.text + ")", "(call f " + a.tree + " k=" + b.tree + ")"};
    default: break;
  }
  const auto& [token, level] = infixes[between(random, 0, std::ssize(infixes) - 1)];
  const std::string gap = token[0] >= 'a' || between(random, 0, 1) == 0 ? " " : "";
  const int left = level == Spelled::Comparison ? level + 1 : level;
  return {a.within(left) + gap + token + gap + b.within(level + 1),
          "(" + token + " " + a.tree + " " + b.tree + ")", level};
}

TEST_CASE("operators bind as in Python") {
  for (uint64_t seed = 0; seed < 500; ++seed) {
    Random random(seed);
    const Spelled spelled = randomExpression(random, 4);
    CAPTURE(seed, spelled.text);
    REQUIRE(treeOf(parseStatement(spelled.text)) == spelled.tree);
  }
}

TEST_CASE("a mistake is named, with a caret under it") {
  // The @ marks the spot, and is no part of the text.
  for (auto [text, message] : Table{
           {"@", "expected a name, a number, a list or a call"},
           {"a + @* b", "expected a name, a number, a list or a call"},
           {"f(x, @, y)", "expected a name, a number, a list or a call"},
           {"Relu(x) @y", "expected the end of the line"},
           {"Relu(x@", "expected ',' or ')'"},
           {"[1 @2]", "expected ',' or ']'"},
           {"(a@, b)", "expected ')'"},
           {"a[0@)", "expected ']'"},
           {"x.@1", "expected a name"},
           {"f(...@)", "expected a name"},
           {"f(@'open)", "this quote is never closed"},
           {"2 * @1e999", "this number is out of range"},
           {"1 < a @<= 3", "comparisons do not chain; join them with 'and'"},
           {"a = b:@Relu(x)", "this has two names"},
           {"Relu(a:x@)", "expected '('; only a call takes a label"},
       }) {
    const size_t column = text.find('@');
    text.erase(column, 1);
    CHECK(errorOf(text) == fmt::format("{}\n  {}\n  {}^", message, text, std::string(column, ' ')));
  }
  CHECK_THAT(errorOf(std::string("x\0y", 3)), ContainsSubstring("expected the end of the line"));
}

TEST_CASE("the caret counts columns on the screen, not bytes") {
  CHECK(errorOf("é\t+\n畳 ]") == "expected the end of the line\n  é + 畳 ]\n         ^");
}

TEST_CASE("a line has at most 400 parts, however they nest") {
  CHECK(errorOf("a" + repeated("+a", 399)).empty());
  CHECK_THAT(errorOf("a" + repeated("+a", 400)), ContainsSubstring("too long"));
  for (const char* part : {"(", "[", "f(", "-", "not ", "a.", "a[", "a or "}) {
    CAPTURE(part);
    CHECK(errorOf(repeated(part, 20'000) + "a").starts_with("the expression is too long"));
  }
}

TEST_CASE("a line that is cut short inside a call is an error") {
  const std::string line = "f(c:Conv(x, b?, ...c, mode='a)', pads=[1.5e3, -2])[0].rank >= 2)";
  CHECK(errorOf(line).empty());
  for (size_t length = 2; length < line.size(); ++length) {
    CAPTURE(length);
    CHECK_THAT(errorOf(line.substr(0, length)), ContainsSubstring("^"));
  }
}

}  // namespace
}  // namespace ceras::test
