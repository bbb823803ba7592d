//! Cuts a spec into words and signs. Spaces may stand between any two.

use weir_core::{Result, ensure, error};

pub struct Scanner<'a>(&'a str);

impl<'a> Scanner<'a> {
    pub fn new(text: &'a str) -> Self {
        Self(text.trim_start())
    }

    pub fn eat(&mut self, sign: &str) -> bool {
        self.0.strip_prefix(sign).inspect(|rest| self.0 = rest.trim_start()).is_some()
    }

    pub fn peeks(&self, sign: &str) -> bool {
        self.0.starts_with(sign)
    }

    pub fn expect(&mut self, sign: &str) -> Result<()> {
        ensure!(self.eat(sign), "expected '{sign}' at '{}'", self.0);
        Ok(())
    }

    /// Eats `name(`, if that comes next.
    pub fn eat_opening(&mut self, name: &str) -> bool {
        let mut ahead = Self(self.0);
        let is_next = ahead.eat(name) && ahead.eat("(");
        if is_next {
            *self = ahead;
        }
        is_next
    }

    pub fn word(&mut self, what: &str) -> Result<&'a str> {
        ensure!(
            self.0.starts_with(|it: char| it.is_ascii_alphabetic()),
            "expected {what} at '{}'",
            self.0
        );
        Ok(self.take_while(|it| it.is_ascii_alphanumeric() || it == '_'))
    }

    pub fn integer(&mut self) -> Result<i64> {
        let rest = self.0;
        let digits = self.take_while(|it| it.is_ascii_digit() || it == '-');
        digits.parse().map_err(|_| error!(InvalidArgument, "expected an integer at '{rest}'"))
    }

    /// A string with its quotes, if one comes next.
    pub fn quoted(&mut self) -> Option<&'a str> {
        let quote = self.0.chars().next().filter(|it| "'\"".contains(*it))?;
        let mut is_escaped = true;
        let end = self.0.find(|it| {
            let is_end = it == quote && !is_escaped;
            is_escaped = it == '\\' && !is_escaped;
            is_end
        })?;
        Some(self.take(end + 1))
    }

    pub fn rest(&mut self) -> &'a str {
        self.take(self.0.len())
    }

    pub fn end(&self) -> Result<()> {
        ensure!(self.0.is_empty(), "'{}' is left over", self.0);
        Ok(())
    }

    fn take_while(&mut self, belongs: impl Fn(char) -> bool) -> &'a str {
        self.take(self.0.find(|it| !belongs(it)).unwrap_or(self.0.len()))
    }

    fn take(&mut self, len: usize) -> &'a str {
        let (taken, rest) = self.0.split_at(len);
        self.0 = rest.trim_start();
        taken
    }
}
