//! Cuts a text message into words, strings and punctuation.

use super::{Result, SyntaxError};

pub struct Scanner<'a> {
    text: &'a [u8],
    rest: &'a [u8],
}

impl<'a> Scanner<'a> {
    pub fn new(text: &'a [u8]) -> Self {
        Self { text, rest: text }
    }

    pub fn error(&self, expected: &'static str) -> SyntaxError {
        let read = &self.text[..self.text.len() - self.rest.len()];
        let line = 1 + read.iter().filter(|&&byte| byte == b'\n').count();
        SyntaxError { line, expected, is_at_end: self.rest.is_empty() }
    }

    /// The next byte after white space and comments.
    pub fn peek(&mut self) -> Option<u8> {
        loop {
            self.rest = self.rest.trim_ascii_start();
            if !self.rest.starts_with(b"#") {
                return self.rest.first().copied();
            }
            self.take_while(usize::MAX, |byte| byte != b'\n');
        }
    }

    pub fn eat(&mut self, byte: u8) -> bool {
        self.peek() == Some(byte) && self.next().is_some()
    }

    pub fn expect(&mut self, byte: u8, expected: &'static str) -> Result<()> {
        if self.eat(byte) { Ok(()) } else { Err(self.error(expected)) }
    }

    /// A name or a number.
    pub fn word(&mut self, expected: &'static str) -> Result<&'a str> {
        self.peek();
        let word =
            self.take_while(usize::MAX, |b| b.is_ascii_alphanumeric() || b"_+-./".contains(&b));
        str::from_utf8(word)
            .ok()
            .filter(|word| !word.is_empty())
            .ok_or_else(|| self.error(expected))
    }

    /// Quoted strings that follow each other are one.
    pub fn string(&mut self) -> Result<Vec<u8>> {
        let mut string = Vec::new();
        while let Some(quote @ (b'"' | b'\'')) = self.peek() {
            self.next();
            loop {
                match self.next() {
                    Some(byte) if byte == quote => break,
                    Some(b'\\') => {
                        self.escape(&mut string).ok_or_else(|| self.error("an escape"))?
                    }
                    Some(b'\n') | None => return Err(self.error("a closing quote")),
                    Some(byte) => string.push(byte),
                }
            }
        }
        Ok(string)
    }

    pub fn is_at_block(&self) -> bool {
        self.rest.starts_with(b"<<")
    }

    /// After `<<END`, the lines up to one that starts with `END`. ApiDefs use these for long texts.
    pub fn block(&mut self) -> Result<Vec<u8>> {
        self.take_while(2, |byte| byte == b'<');
        let end = [b"\n", self.take_while(usize::MAX, |byte| byte != b'\n')].concat();
        let len = self.rest.windows(end.len()).position(|window| window == end);
        let len = len.ok_or_else(|| self.error("the end of the block"))?;
        let lines = self.rest.get(1..len).unwrap_or_default();
        self.rest = &self.rest[len + end.len()..];
        Ok(lines.into())
    }

    fn escape(&mut self, string: &mut Vec<u8>) -> Option<()> {
        if let Some(code) = self.digits(3, 8) {
            string.push(code as u8);
            return Some(());
        }
        match self.next()? {
            b'x' | b'X' => string.push(self.digits(2, 16)? as u8),
            letter @ (b'u' | b'U') => {
                let character =
                    char::from_u32(self.digits(if letter == b'u' { 4 } else { 8 }, 16)?)?;
                string.extend(character.encode_utf8(&mut [0; 4]).bytes());
            }
            literal @ (b'\\' | b'\'' | b'"' | b'?') => string.push(literal),
            // These name the control codes from 7 on.
            letter => string.push(7 + b"abtnvfr".iter().position(|&known| known == letter)? as u8),
        }
        Some(())
    }

    fn digits(&mut self, most: usize, radix: u32) -> Option<u32> {
        let digits = self.take_while(most, |byte| char::from(byte).is_digit(radix));
        u32::from_str_radix(str::from_utf8(digits).ok()?, radix).ok()
    }

    fn take_while(&mut self, most: usize, accepts: impl Fn(u8) -> bool) -> &'a [u8] {
        let len = self.rest.iter().take(most).take_while(|&&byte| accepts(byte)).count();
        let taken;
        (taken, self.rest) = self.rest.split_at(len);
        taken
    }

    fn next(&mut self) -> Option<u8> {
        self.rest.split_off_first().copied()
    }
}
