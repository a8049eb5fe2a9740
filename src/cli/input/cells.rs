//! What one cell holds, as far as it shows by itself.

use jiff::{SignedDuration, fmt::temporal::Pieces, tz::Offset};
use num_complex::Complex64;

use crate::math::{Precision, Real};

/// In any case.
const MISSING: [&str; 13] =
    ["", "NA", "N/A", "NULL", "None", "--", "#N/A", "#DIV/0!", "#VALUE!", "#NUM!", "#REF!", "#NAME?", "#NULL!"];
/// These group thousands, and never mark decimals.
const SPACERS: [char; 6] = ['\'', '’', '\u{a0}', '\u{2009}', '\u{202f}', ' '];

#[derive(Clone, Copy, PartialEq)]
pub enum Cell<'a> {
    Missing,
    Numeral(&'a str, Marks),
    /// A truth value or an infinity.
    Word(f64),
    Seconds(f64, Kind),
    Complex(Complex64),
    Text,
}

/// The values of one column are all of one kind.
#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Number,
    /// It is taken to be in UTC.
    Date,
    DateWithOffset,
    Time,
}

/// What a numeral's points and commas show. Each variant has the decimal mark.
#[derive(Clone, Copy, PartialEq)]
pub enum Marks {
    None,
    Decimal(char),
    /// The other mark groups its thousands.
    Grouped(char),
    /// As in `1,234`, this may as well group thousands.
    Doubtful(char),
}

pub fn other_mark(mark: char) -> char {
    if mark == '.' { ',' } else { '.' }
}

impl<'a> Cell<'a> {
    pub fn of(text: &'a str, may_space_group: bool) -> Self {
        let is = |word: &str| text.eq_ignore_ascii_case(word);
        if let Some(marks) = marks(text).filter(|_| may_space_group || !text.contains(' ')) {
            Self::Numeral(text, marks)
        } else if MISSING.into_iter().any(is) {
            Self::Missing
        } else if is("true") || is("false") {
            Self::Word(is("true").into())
        } else if let Ok(value) = text.parse::<f64>() {
            if value.is_nan() { Self::Missing } else { Self::Word(value) }
        } else if let Some(value) = complex(text) {
            Self::Complex(value)
        } else {
            seconds(text).map_or(Self::Text, |(seconds, kind)| Self::Seconds(seconds, kind))
        }
    }

    pub fn is_number(self) -> bool {
        !matches!(self, Self::Missing | Self::Text)
    }
}

/// `None` if it is no numeral.
fn marks(text: &str) -> Option<Marks> {
    let is_digits = |part: &str| part.bytes().all(|byte| byte.is_ascii_digit());
    let unsigned = |part| str::strip_prefix(part, ['-', '+', '−']).unwrap_or(part);
    let (mut mantissa, mut has_exponent) = (unsigned(text), false);
    if let Some(at) = mantissa.bytes().position(|byte| matches!(byte, b'e' | b'E' | b'd' | b'D')) {
        let (before, letter, power) = (&mantissa[..at], mantissa.as_bytes()[at], &mantissa[at + 1..]);
        // `3d4` is more likely a label than Fortran's.
        let is_label = letter.eq_ignore_ascii_case(&b'd') && is_digits(before) && is_digits(power);
        if is_label || unsigned(power).is_empty() || !is_digits(unsigned(power)) {
            return None;
        }
        (mantissa, has_exponent) = (before, true);
    }
    let is_first_group = |part: &str| (1..=3).contains(&part.len()) && is_digits(part) && !part.starts_with('0');
    let is_grouped = |whole: &str, by: &[char]| {
        let mut groups = whole.split(by);
        groups.next().is_some_and(is_first_group) && groups.all(|group| group.len() == 3 && is_digits(group))
    };
    let Some(at) = mantissa.bytes().rposition(|byte| matches!(byte, b'.' | b',')) else {
        return (!mantissa.is_empty() && (is_digits(mantissa) || is_grouped(mantissa, &SPACERS)))
            .then_some(Marks::None);
    };
    let (whole, mark, fraction) = (&mantissa[..at], char::from(mantissa.as_bytes()[at]), &mantissa[at + 1..]);
    let empty_sides = usize::from(whole.is_empty()) + usize::from(fraction.is_empty());
    if !is_digits(fraction) || empty_sides > usize::from(mark == '.') {
        None
    } else if is_first_group(whole) && fraction.len() == 3 && !has_exponent {
        Some(Marks::Doubtful(mark))
    } else if is_digits(whole) || is_grouped(whole, &SPACERS) {
        Some(Marks::Decimal(mark))
    } else if is_grouped(whole, &[other_mark(mark)]) {
        Some(Marks::Grouped(mark))
    } else {
        is_grouped(mantissa, &[mark]).then_some(Marks::Grouped(other_mark(mark)))
    }
}

/// Rounded once, straight to `T`.
#[inline]
pub fn plain<T: Real>(text: &str) -> Option<T> {
    let value = if T::PRECISION == Precision::F32 { text.parse::<f32>().map(f64::from) } else { text.parse() };
    value.ok().map(T::nearest)
}

/// Of a numeral with this decimal mark.
pub fn value<T: Real>(numeral: &str, decimal: char, scratch: &mut String) -> Option<T> {
    scratch.clear();
    scratch.extend(numeral.chars().filter_map(|c| match c {
        '0'..='9' | '-' | '+' => Some(c),
        '−' => Some('-'),
        'e' | 'E' | 'd' | 'D' => Some('e'),
        _ => (c == decimal).then_some('.'),
    }));
    plain(scratch)
}

/// As Python writes it, in brackets or not, or with `i` after both parts. A lone `j`, or `3i`, is more likely a label.
pub fn complex(text: &str) -> Option<Complex64> {
    let bare = text.strip_prefix('(').and_then(|rest| rest.strip_suffix(')')).unwrap_or(text);
    let before_unit =
        bare.strip_suffix('j').or_else(|| bare.strip_suffix('i').filter(|rest| rest.rfind(['+', '-']) > Some(0)))?;
    let has_value = before_unit.ends_with(|c: char| c.is_ascii_digit() || c == '.')
        || before_unit.ends_with("nan")
        || before_unit.ends_with("inf");
    bare.parse().ok().filter(|_| has_value)
}

/// Since 1970 for a date that starts with its year, and since midnight for `HH:MM:SS`.
fn seconds(text: &str) -> Option<(f64, Kind)> {
    let digits = text.bytes().take_while(u8::is_ascii_digit).count();
    match (digits, text.as_bytes().get(digits)?) {
        (4, b'-' | b'/') => date(text).or_else(|| {
            let zoned = text.replace(" +", "+").replace(" -", "-").replacen('/', "-", 2);
            date(&zoned.replace("+0000 UTC", "Z").replace(" UTC", "Z").replace(" GMT", "Z").replace("[UTC]", "Z"))
        }),
        (1.., b':') => Some((text.parse::<SignedDuration>().ok()?.as_secs_f64(), Kind::Time)),
        _ => None,
    }
}

/// A zone's name counts only beside its offset, as the offset can depend on more than the name and the time.
fn date(iso: &str) -> Option<(f64, Kind)> {
    let pieces = Pieces::parse(iso).ok()?;
    let (offset, kind) = match pieces.to_numeric_offset() {
        Some(offset) => (offset, Kind::DateWithOffset),
        None => pieces.time_zone_annotation().is_none().then_some((Offset::UTC, Kind::Date))?,
    };
    let instant = offset.to_timestamp(pieces.date().to_datetime(pieces.time().unwrap_or_default())).ok()?;
    Some((instant.as_duration().as_secs_f64(), kind))
}

/// Whether this text stands in place of a value, as `<0.01`, `5*`, `***` and `OVER` do, and so is no name or unit.
pub fn is_flag(text: &str) -> bool {
    let is_mark = |c: char| !c.is_alphanumeric() && !"([%°".contains(c);
    let word = text.trim_start_matches(is_mark).split(' ').next().unwrap_or_default().trim_end_matches(is_mark);
    let is_capitals = word.len() > 2 && word.bytes().all(|byte| byte.is_ascii_uppercase());
    let is_rule = text.starts_with("--") || text.starts_with("==");
    !is_rule && (word.is_empty() || marks(word).is_some() || (is_capitals && !text.contains(char::is_lowercase)))
}

/// Why this text is no value, with a hint.
pub fn fault(text: &str) -> &'static str {
    let parts = Vec::from_iter(text.split([' ', 'T']).next().unwrap_or_default().split(['/', '.', '-', ':']));
    let is_numeric = parts.iter().all(|part| part.parse::<u16>().is_ok());
    if text.contains(char::REPLACEMENT_CHARACTER) {
        "is not UTF-8, and no number\nhint: save the file as UTF-8"
    } else if is_numeric && parts.len() == 3 && parts[0].len() <= 2 && !text[..3].contains(':') {
        "is ambiguous, as a date may start with the day or the month\nhint: write it as YYYY-MM-DD"
    } else if text.contains(|c: char| c.is_ascii_digit()) && (parts.len() > 2 || text.contains(':')) {
        "is not a number, nor a time in a known form\n\
         hint: write YYYY-MM-DD, HH:MM:SS or both, and a time zone as its offset, such as +01:00"
    } else {
        "is not a number\nhint: if it stands for a missing value, name it with --na"
    }
}
