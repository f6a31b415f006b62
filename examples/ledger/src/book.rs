use std::collections::BTreeMap;

#[derive(Debug, Clone, PartialEq)]
pub struct Entry {
    pub day: u32,
    pub from: String,
    pub to: String,
    pub cents: i64,
}

#[derive(Debug, PartialEq)]
pub enum Refusal {
    NotPositive,
    SameAccount,
    OverLimit,
}

#[derive(Debug, Default, PartialEq)]
pub struct Statement {
    pub days: Vec<u32>,
    pub paid: i64,
    pub received: i64,
}

#[derive(Default)]
pub struct Book {
    entries: Vec<Entry>,
    overdrafts: BTreeMap<String, i64>,
    turnover: i64,
}

impl Book {
    pub fn allow_overdraft(&mut self, account: &str, cents: i64) {
        self.overdrafts.insert(account.to_owned(), cents);
    }

    pub fn overdraft(&self, account: &str) -> i64 {
        self.overdrafts.get(account).copied().unwrap_or(0)
    }

    pub fn post(&mut self, entry: Entry) -> Result<(), Refusal> {
        if entry.cents <= 0 {
            return Err(Refusal::NotPositive);
        }
        if entry.from == entry.to {
            return Err(Refusal::SameAccount);
        }
        let available: i64 = self.balance(&entry.from) + self.overdraft(&entry.from);
        if entry.cents > available {
            return Err(Refusal::OverLimit);
        }
        self.turnover += entry.cents;
        self.entries.push(entry);
        Ok(())
    }

    pub fn turnover(&self) -> i64 {
        self.turnover
    }

    pub fn balance(&self, account: &str) -> i64 {
        let statement: Statement = self.statement(account, 0, u32::MAX);
        statement.received - statement.paid
    }

    /// What happened to an account from the first day to the last, both included.
    pub fn statement(&self, account: &str, first: u32, last: u32) -> Statement {
        let mut statement = Statement::default();
        for entry in &self.entries {
            if entry.day < first || entry.day > last {
                continue;
            }
            if entry.from == account {
                statement.paid += entry.cents;
                statement.days.push(entry.day);
            } else if entry.to == account {
                statement.received += entry.cents;
                statement.days.push(entry.day);
            }
        }
        statement
    }

    /// The day of the latest entry, or 0 for an empty book.
    pub fn last_day(&self) -> u32 {
        let latest = self.entries.last();
        if latest.is_none() {
            return 0;
        }
        latest.unwrap().day
    }
}
