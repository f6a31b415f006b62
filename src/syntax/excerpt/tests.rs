use std::sync::Arc;

use super::*;
use crate::source::Source;
use crate::spec::Library;
use crate::syntax::Languages;

fn parsed(language: &str, text: &str) -> Arc<File> {
    let at = Source::new("test.toml".into(), None, b"").unwrap().root();
    Languages::default().get(&Library::default(), language, &at).unwrap().parse(text.as_bytes()).unwrap()
}

/// The failure's trace passes each line that ends in `!`, the first one first.
fn excerpt(language: &str, id: &str, text: &str) -> (Arc<File>, Excerpt) {
    let lines: Vec<usize> = text.lines().zip(1..).filter(|(line, _)| line.ends_with('!')).map(|(_, at)| at).collect();
    let file = parsed(language, &text.replace("!\n", "\n"));
    let excerpt = file.excerpt(&Failed { id, lines: &lines }).unwrap();
    (file, excerpt)
}

#[test]
fn a_test_is_shown_up_to_its_failure_and_without_its_name() {
    let python = "class TestA:\n    def test_lex(self):\n        pass\n\nclass TestB:\n    def test_lex(self, text):\n        \
        lex = lambda it: api.lex(it)!\n        assert lex(text) == 1!\n        assert lex('secret') == 2\n";
    let (_, shown) = excerpt("python", "t.py::TestB::test_lex[a b]", python);
    assert_eq!(shown.code, "def example(self, text):\n    lex = lambda it: api.lex(it)\n    assert lex(text) == 1");
    assert_eq!(shown.failing_line.unwrap(), "assert lex(text) == 1");
    assert!(shown.needs.contains("text"));

    let java = "class T {\r\n  @Test\r\n  void adds() {\r\n    int sum = cart.add(2);!\n    assertEquals(2, sum);\r\n    more();\r\n  }\r\n}";
    let (_, shown) = excerpt("java", "p.T#adds", java);
    assert_eq!(shown.code, "@Test\nvoid example() {\n  int sum = cart.add(2);\n  assertEquals(2, sum);\n}");
    assert!(shown.mentions.contains("add") && !shown.needs.contains("add") && shown.needs.contains("cart"));

    let javascript = "describe('cart', () => {\n  it('is empty', () => {});\n  it('adds two', () => {\n    \
        [2].forEach((n) => {\n      expect(add(n)).toBe(2);!\n    });\n    more();\n  });\n});\n";
    let (_, shown) = excerpt("javascript", "a.test.js::cart adds two", javascript);
    assert_eq!(shown.code, "it('adds two', () => {\n  [2].forEach((n) => {\n    expect(add(n)).toBe(2);\n  });\n});");
}

#[test]
fn a_long_test_loses_the_checks_that_share_nothing_with_the_failing_one() {
    let others = "    assert other() == 1\n".repeat(12);
    let text = format!("def test_a():\n    it = make()\n    assert it.next()\n{others}    assert it.next() == 2!\n");
    let (_, shown) = excerpt("python", "t.py::test_a", &text);
    assert_eq!(shown.code, "def example():\n    it = make()\n    assert it.next()\n    ...\n    assert it.next() == 2");
}

#[test]
fn a_table_is_cut_down_to_its_likeliest_row() {
    let go = "package p\n\nfunc TestA(t *testing.T) {\n\trows := []row{\n\t\t{\"1.2\", 1},\n\t\t// é\n\t\t{\"4.5\", 2},\n\t\t{\"7.8\", 3},\n\t}\n\tcheck(rows)!\n}\n";
    let (file, shown) = excerpt("go", "TestA", go);
    let tables = file.tables(&[shown.span], "got 4.5");
    let cut = String::from_utf8(file.with_rows(&tables[0], &[0]).unwrap()).unwrap();
    assert!(tables[0].rows() == 3 && cut.contains("[]row{\n\t\t{\"4.5\", 2},\n\t}"), "{cut}");
}

#[test]
fn members_say_what_they_declare_and_whether_a_framework_calls_them() {
    let java = "class T extends Base {\n  private Cart cart;\n  void setUp() {\n    super.setUp();\n    cart = make();\n  }\n  \
        Cart make() { return new Cart(); }\n  void adds() {\n    cart.add(1);!\n  }\n}";
    let (file, shown) = excerpt("java", "T#adds", java);
    let members = file.members(Some(&shown.span), false).into_iter().filter(|member| !member.declares.is_empty());
    let found: Vec<_> = members.map(|member| format!("{} {}", member.declares[0], member.is_hook)).collect();
    assert_eq!(found, ["cart false", "setUp true", "make false"]);
}
