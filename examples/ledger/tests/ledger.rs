use ledger::{parse_cents, split, Book, Entry, Refusal, Statement};

fn entry(day: u32, from: &str, to: &str, cents: i64) -> Entry {
    Entry { day, from: from.into(), to: to.into(), cents }
}

fn book() -> Book {
    let mut book = Book::default();
    book.allow_overdraft("bank", 10_000);
    book.post(entry(1, "bank", "cash", 900)).unwrap();
    book.post(entry(2, "bank", "cash", 100)).unwrap();
    book.post(entry(3, "cash", "rent", 600)).unwrap();
    book.post(entry(5, "cash", "food", 150)).unwrap();
    book
}

#[test]
fn amounts_are_read_in_cents() {
    assert_eq!(parse_cents("12.50"), Some(1250));
    assert_eq!(parse_cents("7"), Some(700));
}

#[test]
fn malformed_amounts_are_refused() {
    for text in [".50", "1.5", "1.x0"] {
        assert_eq!(parse_cents(text), None);
    }
}

#[test]
fn the_first_shares_get_the_odd_cents() {
    assert_eq!(split(101, 3), [34, 34, 33]);
}

#[test]
fn balances_follow_the_entries() {
    assert_eq!(book().balance("cash"), 250);
    assert_eq!(book().turnover(), 1750);
}

#[test]
fn bad_entries_are_refused() {
    assert_eq!(book().post(entry(6, "cash", "food", 0)), Err(Refusal::NotPositive));
    assert_eq!(book().post(entry(6, "cash", "cash", 1)), Err(Refusal::SameAccount));
    assert_eq!(book().post(entry(6, "cash", "food", 251)), Err(Refusal::OverLimit));
}

#[test]
fn a_statement_covers_only_its_days() {
    assert_eq!(book().statement("cash", 2, 3), Statement { days: vec![2, 3], paid: 600, received: 100 });
}

#[test]
fn an_empty_book_has_no_last_day() {
    assert_eq!(Book::default().last_day(), 0);
    assert_eq!(book().last_day(), 5);
}
