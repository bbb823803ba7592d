//! White space and numbers in strings, as C reads them.

use std::str::FromStr;

/// C's `isspace`, which unlike Rust's counts the vertical tab.
pub fn is_space(byte: &u8) -> bool {
    matches!(byte, b' ' | b'\t'..=b'\r')
}

pub fn trim_start(text: &[u8]) -> &[u8] {
    &text[text.iter().take_while(|byte| is_space(byte)).count()..]
}

pub fn trim(text: &[u8]) -> &[u8] {
    let text = trim_start(text);
    &text[..text.len() - text.iter().rev().take_while(|byte| is_space(byte)).count()]
}

/// The number that `text` spells between any white space. A float may be hexadecimal.
pub fn parse_number<T: FromStr>(text: &[u8]) -> Option<T> {
    let text = str::from_utf8(trim(text)).ok()?;
    // Only a float's parser takes the exponent that this adds.
    text.parse().ok().or_else(|| format!("{:e}", parse_hexadecimal(text)?).parse().ok())
}

fn parse_hexadecimal(text: &str) -> Option<f64> {
    let text = text.to_ascii_lowercase();
    let (sign, digits) = text.split_once("0x").filter(|(sign, _)| ["", "+", "-"].contains(sign))?;
    let (digits, exponent) = digits.split_once('p').unwrap_or((digits, "0"));
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let mut digits = whole.chars().chain(fraction.chars()).peekable();
    digits.peek()?;
    let number =
        digits.try_fold(0.0, |sum, digit| Some(sum * 16.0 + f64::from(digit.to_digit(16)?)))?;
    let scale = f64::from(exponent.parse::<i32>().ok()?) - 4.0 * fraction.len() as f64;
    Some(number * scale.exp2() * if sign == "-" { -1.0 } else { 1.0 })
}
