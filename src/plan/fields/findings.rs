//! What became of each reference to a field, over all the uses of its flow, and how much a miss matters.

use std::collections::HashSet;

use indexmap::IndexMap;

use super::shape::Shape;
use crate::plan::Doubt;
use crate::source::{At, Mistake, Mistakes};
use crate::text::suggest;

/// How a template stands to a field that is not there.
#[derive(Clone, Copy, Default)]
pub(super) struct Stance {
    /// Every run evaluates it.
    pub is_certain: bool,
    /// A miss need not be an error, as in `selectattr`.
    pub is_lenient: bool,
    /// It has a `default`, or is only tested for.
    pub is_guarded: bool,
}

impl Stance {
    pub fn in_branch(self) -> Stance {
        Stance { is_certain: false, ..self }
    }

    pub fn lenient(self) -> Stance {
        Stance { is_lenient: true, ..self }
    }

    pub fn guarded(self) -> Stance {
        Stance { is_guarded: true, ..self }
    }
}

/// Where a name is written: the file, the keys that lead to its template, and its offset in that.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Place {
    pub file: String,
    pub keys: String,
    pub offset: u32,
    pub name: String,
}

pub struct Reference {
    at: At,
    /// Whether it is in a flow that the spec uses.
    pub is_used: bool,
    /// Whether some use gives it a shape that has the field.
    pub is_found: bool,
    /// Whether some use gives it a shape that is unknown.
    pub is_unknown: bool,
    /// A shape that lacks it.
    miss: Option<(Shape, Stance)>,
}

#[derive(Default)]
pub struct Findings {
    pub references: IndexMap<Place, Reference>,
    /// Set once all that the spec uses has been followed.
    pub(super) is_past_use: bool,
    /// The names that each file tests for, and so may read where they are missing.
    tested: HashSet<(String, String)>,
    /// The codes that conditions name, and for each the known ones, unless some verdict has it.
    codes: IndexMap<Place, Option<(At, Vec<String>)>>,
    /// Each with whether it is certain.
    wrong_types: Vec<(Mistake, bool)>,
}

fn place(at: &At, offset: u32, name: &str) -> Place {
    Place { file: at.source().shown(), keys: at.dotted(), offset, name: name.to_owned() }
}

impl Findings {
    /// Notes that a template reads a field, and gives the field's shape.
    pub(super) fn read(&mut self, holder: &Shape, name: &str, at: &At, offset: u32, stance: Stance) -> Shape {
        let is_used = !self.is_past_use;
        let new = || Reference { at: at.clone(), is_used, is_found: false, is_unknown: false, miss: None };
        let reference = self.references.entry(place(at, offset, name)).or_insert_with(new);
        if reference.is_used == is_used {
            reference.is_found |= holder.has(name);
            reference.is_unknown |= holder.is_unknown();
            let is_missed = !holder.has(name) && !holder.is_unknown() && !holder.is_void();
            if is_missed && (reference.miss.is_none() || stance.is_certain) {
                reference.miss = Some((holder.clone(), stance));
            }
        }
        holder.field(name)
    }

    pub(super) fn note_test(&mut self, name: &str, at: &At) {
        self.tested.insert((at.source().shown(), name.to_owned()));
    }

    pub(super) fn note_code(&mut self, code: &str, known: &[String], at: &At) {
        let miss = self.codes.entry(place(at, 0, code)).or_insert_with(|| Some((at.clone(), known.to_vec())));
        miss.take_if(|_| known.iter().any(|known| known == code));
    }

    pub(super) fn note_wrong_type(&mut self, mistake: Mistake, is_certain: bool) {
        self.wrong_types.push((mistake, is_certain));
    }

    /// Only what no run could get past is a mistake.
    pub fn report(self, doubts: &mut Vec<(Doubt, Mistake)>, mistakes: &mut Mistakes) {
        let of_fields = self.references.iter().filter_map(|(place, reference)| self.judge(place, reference));
        let of_types = self.wrong_types.iter().cloned();
        let of_types = of_types.map(|(mistake, is_certain)| ((!is_certain).then_some(Doubt::Possible), mistake));
        let of_codes = self.codes.iter().filter_map(|(Place { name, .. }, miss)| {
            let (at, known) = miss.as_ref()?;
            let message = format!("no gate in the list refuses with the code `{name}`");
            Some((Some(Doubt::Possible), at.mistake_near(name, message, suggest(name, known))))
        });
        for (doubt, mistake) in of_fields.chain(of_types).chain(of_codes) {
            match doubt {
                None => mistakes.push(mistake),
                Some(_) if doubts.iter().any(|(_, noted)| *noted == mistake) => {}
                Some(doubt) => doubts.push((doubt, mistake)),
            }
        }
    }

    /// A mistake has no doubt.
    fn judge(&self, place: &Place, reference: &Reference) -> Option<(Option<Doubt>, Mistake)> {
        let (holder, stance) = reference.miss.as_ref()?;
        let name = &place.name;
        let known = holder.field_names();
        let is_misspelt = known.iter().any(|known| is_near(name, known));
        let is_guarded = stance.is_guarded || self.tested.contains(&(place.file.clone(), name.clone()));
        let must_fail = stance.is_certain && !stance.is_lenient && !is_guarded && !holder.is_open();
        let doubt = if must_fail {
            None
        } else if reference.is_found || (holder.is_open() && (is_guarded || !is_misspelt)) {
            return None;
        } else if is_guarded {
            Some(Doubt::Harmless)
        } else if holder.is_open() || !is_misspelt {
            Some(Doubt::Possible)
        } else {
            (!stance.is_certain).then_some(Doubt::Likely)
        };
        let (message, help) = match holder.forms.table {
            Some(_) => (format!("the value here has no field `{name}`"), suggest(name, known)),
            None => {
                let kinds = holder.forms.kinds().join(" or ");
                (format!("the value here is {kinds}, and has no field `{name}`"), "check what gives it".to_owned())
            }
        };
        Some((doubt, reference.at.mistake_at_word(name, message, help)))
    }
}

/// Whether a slip of the hand could turn one name into the other.
fn is_near(name: &str, known: &str) -> bool {
    let slips = if name.len() < 6 { 1 } else { 2 };
    name.len() > 1 && strsim::damerau_levenshtein(name, known) <= slips
}
