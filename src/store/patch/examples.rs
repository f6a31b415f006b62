//! Patches in the forms that people and models write, each with what must come of it.

use super::{DoesNotApply, apply_leniently};
use crate::store::tree::Mode;
use crate::store::{Store, Tree};

const FILES: [(&str, &str); 5] = [
    ("src/a.txt", "one\ntwo\nthree\nfour\n"),
    ("src/twice.txt", "first:\nx\ny\nsecond:\nx\ny\n"),
    ("dos.txt", "one\r\ntwo\r\n"),
    ("tabs.go", "func f() {\n\told()\n}\n"),
    ("é b.txt", "one\n"),
];
const NAMES: &str = "--- a/src/a.txt\n+++ b/src/a.txt\n";
const HUNK: &str = "@@ -1,3 +1,3 @@\n one\n-two\n+2\n three\n";
const CHANGED: &str = "src/a.txt=one\n2\nthree\nfour\n";

/// The changed files, the way and what was left out; or the refusal.
fn outcome_on(files: &[(&str, &str)], patch: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::open(&folder.path().join("cache")).unwrap();
    let files = files.iter().map(|(path, text)| (path.to_string(), Some((text.as_bytes().to_vec(), Mode::File))));
    let link = ("link".to_owned(), Some((b"..".to_vec(), Mode::Symlink)));
    let tree = Tree::empty(&store).unwrap().with(&store, files.chain([link])).unwrap();
    let applied = match apply_leniently(&store, &tree, patch.as_bytes(), folder.path(), &|_| false) {
        Ok(applied) => applied,
        Err(error) => return error.downcast::<DoesNotApply>().unwrap().0,
    };
    let shown = |(path, content): crate::store::tree::Change| match content {
        Some((_, Mode::Executable)) => format!("{path} runs"),
        Some((bytes, _)) => format!("{path}={}", String::from_utf8_lossy(&bytes)),
        None => format!("no {path}"),
    };
    let changes = applied.tree.changes_since(&store, &tree).unwrap().into_iter().map(shown);
    changes.chain([applied.way]).chain(applied.left_out).collect::<Vec<_>>().join("|")
}

#[track_caller]
fn check(patch: &str, expected: &str) {
    let filled = |text: &str| text.replace("NAMES", NAMES).replace("HUNK", HUNK).replace("CHANGED", CHANGED);
    assert_eq!(outcome_on(&FILES, &filled(patch)), filled(expected));
}

#[test]
fn no_line_is_dropped_in_silence() {
    check("NAMESHUNK", "CHANGED|exactly");
    check("--- /dev/null\n+++ b/n\n@@ -0,0 +1,1 @@\n+a\n+b\n", "n=a\nb\n|with recounted hunks");
    check("--- /dev/null\n+++ b/n\n@@ -0,0 +1,3 @@\n+a\n\n+b\n", "n=a\n\nb\n|exactly");
    check(
        "--- /dev/null\n+++ b/n\n@@ -0,0 +1,2 @@\n+a\n b\n",
        "in n, some lines of the hunk `@@ -0,0 +1,2 @@` have no `+`",
    );
    for lines in ["a\nb\nc\n", "+a\nb\nc\n"] {
        let patch = format!("--- /dev/null\n+++ b/n\n@@ -0,0 +1,3 @@\n{lines}");
        check(&patch, "in n, some lines of the hunk `@@ -0,0 +1,3 @@` have no `+`");
    }
    check(
        "NAMES@@ -1,2 +1,4 @@\n one\n+if:\n    lost\n two\n",
        "in src/a.txt, some lines of the hunk `@@ -1,2 +1,4 @@` have no `+`",
    );
    for prose in ["+ added a guard", "-> it is fixed", "\n--force is kept", "\n+1 test"] {
        check(&format!("NAMESHUNK{prose}\n"), &format!("CHANGED|exactly|`{}`: a line outside any hunk", prose.trim()));
    }
    check("@@ is a mark\nNAMESHUNK", "CHANGED|exactly");
    check("NAMESHUNKNAMES@@ -2 +2 @@\n-2\n+two\nNAMESHUNK", "CHANGED|exactly");
    check(
        "NAMES@@ -1,2 +1,4 @@\n one\nlost\n+2\n two\n",
        "in src/a.txt, the hunk `@@ -1,2 +1,4 @@` changes lines that the file does not have",
    );
    check("NAMESHUNK- Renamed a number\n", "CHANGED|exactly|`- Renamed a number`: a line outside any hunk");
    check("```\nNAMESHUNK```\nAnd:\n```\n+five\n```\n", "CHANGED|exactly|`+five`: a line outside any hunk");
    check(
        "Binary files a/x.pyc and b/x.pyc differ\nNAMESHUNK",
        "CHANGED|exactly|x.pyc: a binary file without its data",
    );
    check("NAMESHUNKNAMESHUNK", "CHANGED|exactly|src/a.txt: a repeat of an earlier section");
    check("I could not fix it.", "there is no diff in it");
}

#[test]
fn a_hunk_goes_where_its_lines_are() {
    check("NAMES@@ -7,3 +7,3 @@\n uno\n-two\n+2\n three\n", "CHANGED|at other lines, with less context");
    check("NAMES@@ -2 +2 @@\n-  two\n+  2\n", "CHANGED|ignoring white space");
    check("NAMES one\n-two\n+2\n", "CHANGED|without line numbers");
    check(
        "NAMES@@ -1,2 +1,3 @@\n uno\n+1.5\n dos\n",
        "src/a.txt=one\n1.5\ntwo\nthree\nfour\n|with less context, by line numbers alone",
    );
    let skipping = "@@ -1,5 +1,6 @@\n first:\n x\n+z\n second:\n x\n y\n";
    check(
        &format!("--- a/src/twice.txt\n+++ b/src/twice.txt\n{skipping}"),
        "src/twice.txt=first:\nx\ny\nz\nsecond:\nx\ny\n|at other lines, with less context",
    );
    let twice = "--- a/src/twice.txt\n+++ b/src/twice.txt\n";
    check(
        &format!("{twice}@@\n x\n-y\n"),
        "in src/twice.txt, the hunk `@@` fits in several places, and has no line numbers",
    );
    check(&format!("{twice}@@ second:\n x\n-y\n"), "src/twice.txt=first:\nx\ny\nsecond:\nx\n|without line numbers");
    check(
        "--- a/dos.txt\n+++ b/dos.txt\n@@ -1,2 +1,2 @@\n one\n-two\n+2\n",
        "dos.txt=one\r\n2\r\n|with the file's line ends",
    );
    check(
        "--- a/tabs.go\n+++ b/tabs.go\n@@ -1,2 +1,2 @@\n func f() {\n-    old()\n+    new()\n",
        "tabs.go=func f() {\n\tnew()\n}\n|ignoring white space",
    );
}

#[test]
fn a_change_that_the_file_has_already_is_left_out_and_the_rest_applied() {
    let twice = "--- a/src/twice.txt\n+++ b/src/twice.txt\n";
    let present = "changes of the hunk `@@ -1 +1 @@` that the file has already";
    let made_by_the_image = [
        " first:\n-old\n+x\n y\n",
        " first:\n+x\n y\n",
        " first: \n-old \n+x \n y \n",
        " y\n-gone\n second:\n",
        " second:\n x\n+y\n",
        " second:\n x\n y\n-gone\n",
        "+first:\n x\n y\n",
        "-gone\n first:\n",
    ];
    for lines in made_by_the_image {
        check(&format!("{twice}@@ -1 +1 @@\n{lines}NAMESHUNK"), &format!("CHANGED|exactly|src/twice.txt: {present}"));
    }
    check(
        "NAMES@@ -1,4 +1,4 @@\n one\n-two\n+2\n three\n-4\n+four\n",
        "CHANGED|exactly|src/a.txt: changes of the hunk `@@ -1,4 +1,4 @@` that the file has already",
    );
    check(
        "--- /dev/null\n+++ b/dos.txt\n@@ -0,0 +1,2 @@\n+one\r\n+two\r\nNAMESHUNK",
        "CHANGED|exactly|dos.txt: a new file that is there already",
    );
    for unproven in ["@@ -1,2 +1 @@\n one\n-gone\n", "@@ -1 +1 @@\n-gone\n+two\n"] {
        let header = unproven.lines().next().unwrap();
        let refusal = format!("in src/a.txt, the hunk `{header}` changes lines that the file does not have");
        check(&format!("NAMES{unproven}"), &refusal);
    }
    check("NAMES@@ -4 +4,2 @@\n four\n+four\n", "src/a.txt=one\ntwo\nthree\nfour\nfour\n|exactly");
}

#[test]
fn new_lines_that_only_look_present_do_not_drop_a_change() {
    let result = |file: &str, hunk: &str| outcome_on(&[("f", file)], &format!("--- a/f\n+++ b/f\n{hunk}"));
    let examples = [
        (
            "lock\nwork\nlock\nlog \nwork\n",
            "@@ -3,3 +3,2 @@\n lock\n-log\n work\n",
            "f=lock\nwork\nlock\nwork\n|ignoring white space",
        ),
        ("\nx\nlog\n\nz\n", "@@ -3,2 +3,1 @@\n-log\n \n", "f=\nx\n\nz\n|exactly"),
        ("@a\nget\nB\nget\n", "@@ -4,1 +4,2 @@\n+@a\n get\n", "f=@a\nget\nB\n@a\nget\n|exactly"),
        ("get\nB\nget\nx\n", "@@ -1,1 +1,2 @@\n get\n+x\n", "f=get\nx\nB\nget\nx\n|exactly"),
        ("x\nx\n", "@@ -2,1 +2,2 @@\n x\n+x\n", "f=x\nx\nx\n|exactly"),
        ("a\nb\nc\n", "@@ -1,3 +1,3 @@\n a\n-b\n+B\n c\n-- \n2.39.5\n\n", "f=a\nB\nc\n|exactly"),
        (
            "x\na\n\nb\n\nc\nd\n",
            "@@ -1,4 +1,7 @@\n x\n a\n+\n+b\n \n+c\n d\n",
            "exactly|f: changes of the hunk `@@ -1,4 +1,7 @@` that the file has already",
        ),
    ];
    for (file, hunk, expected) in examples {
        assert_eq!(result(file, hunk), expected);
    }
}

#[test]
fn other_styles_of_diff_are_read() {
    let context = "*** a/src/a.txt\n--- b/src/a.txt\n***************\n*** 1,3 ****\n  one\n! two\n  three\n--- 1,3 ----\n  one\n! 2\n  three\n";
    check(context, "CHANGED|exactly");
    check(
        "*** a/src/a.txt\n--- b/src/a.txt\n***************\n*** 4 ****\n--- 4,5 ----\n  four\n+ five\n",
        "src/a.txt=one\ntwo\nthree\nfour\nfive\n|exactly",
    );
    check("Index: a/src/a.txt\n2c2\n< two\n---\n> 2\n", "CHANGED|exactly");
    check(
        "*** Begin Patch\n*** Update File: src/a.txt\n@@\n one\n-two\n+2\n*** Add File: src/n\n+a\n*** Delete File: dos.txt\n*** End Patch\n",
        "no dos.txt|CHANGED|src/n=a\n|without line numbers, without the prefixes a/ and b/",
    );
}

#[test]
fn gits_headers_rename_copy_and_set_modes() {
    let moving =
        |verb: &str, from: &str, to: &str| format!("diff --git a/{from} b/{to}\n{verb} from {from}\n{verb} to {to}\n");
    check(
        &format!("{}--- a/src/a.txt\n+++ b/z\nHUNK", moving("rename", "src/a.txt", "z")),
        "no src/a.txt|z=one\n2\nthree\nfour\n|exactly",
    );
    check(&format!("NAMESHUNK{}", moving("copy", "src/a.txt", "z")), "CHANGED|z=one\ntwo\nthree\nfour\n|exactly");
    let swap = moving("rename", "dos.txt", "é b.txt") + &moving("rename", "é b.txt", "dos.txt");
    check(&swap, "dos.txt=one\n|é b.txt=one\r\ntwo\r\n|exactly");
    check("diff --git a/é b.txt b/é b.txt\nold mode 100644\nnew mode 100755\n", "é b.txt runs|exactly");
    check("--- \"a/\\303\\251 b.txt\"\n+++ /dev/null\n@@ -1 +0,0 @@\n-one\n", "no é b.txt|exactly");
    let binary = "diff --git n.bin n.bin\nnew file mode 100644\nindex 0000000000000000000000000000000000000000..\
        bdc955b7b2e610ad5a72302b139a2e6cb325519a\nGIT binary patch\nliteral 2\nJcmZQz1ONa700IC2\n\nliteral 0\nHcmV?d00001\n\n";
    check(binary, "n.bin=\0\u{1}|without the prefixes a/ and b/");
}

#[test]
fn another_path_is_named_and_none_leaves_the_tree() {
    let adding = |path: &str| format!("--- /dev/null\n+++ {path}\n@@ -0,0 +1 @@\n+a\n");
    check(&adding("src/n"), "src/n=a\n|without the prefixes a/ and b/");
    check(&adding("fresh/n"), "fresh/n=a\n|without the prefixes a/ and b/");
    check(&adding("/home/me/src/n"), "src/n=a\n|with home/me/src/n as src/n");
    check(
        &format!("--- a/a.txt\n+++ b/a.txt\nHUNK{}", adding("b/n")),
        "CHANGED|src/n=a\n|with a.txt as src/a.txt, with n as src/n",
    );
    check("--- src/a.txt.orig\n+++ src/a.txt\nHUNK", "CHANGED|without the prefixes a/ and b/");
    check("--- a/lib/dos.txt\n+++ b/lib/dos.txt\n@@ -1,1 +1,2 @@\n other\n+a\n", "there is no file lib/dos.txt");
    check(&adding("/etc/n"), "`/etc/n` is in no folder of the project");
    check(&adding("b/../n"), "`../n` is outside the project's files");
    check(&adding("b/.git/config"), "`.git/config` is outside the project's files");
    check(&adding("b/link/n"), "link/n would be a folder too, or be inside a file or a link");
    check(&adding("b/src"), "src would be a folder too, or be inside a file or a link");
    check(&adding("b/dos.txt"), "it adds dos.txt, which is there already");
}
