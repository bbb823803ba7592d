//! The text form in which ApiDefs are written: that of protocol buffers, plus `<<END` blocks.

use weir_core::{Result, bail, ensure, error};

const MAX_DEPTH: usize = 32;

pub type Fields<'a> = Vec<(&'a str, Value<'a>)>;

pub enum Value<'a> {
    /// A number, a boolean or the name of an enum's value.
    Word(&'a str),
    Quoted(Vec<u8>),
    Message(Fields<'a>),
}

impl<'a> Value<'a> {
    pub fn word(&self) -> Result<&'a str> {
        let Self::Word(word) = self else { bail!(InvalidArgument, "expected a number or a name") };
        Ok(word)
    }

    pub fn parse<T: std::str::FromStr>(&self) -> Result<T> {
        let word = self.word()?;
        word.parse().map_err(|_| error!(InvalidArgument, "'{word}' is not a valid value"))
    }

    pub fn string(&self) -> Result<String> {
        let Self::Quoted(bytes) = self else { bail!(InvalidArgument, "expected a string") };
        String::from_utf8(bytes.clone())
            .map_err(|_| error!(InvalidArgument, "a string is not UTF-8"))
    }

    pub fn fields(&self) -> Result<&Fields<'a>> {
        let Self::Message(fields) = self else { bail!(InvalidArgument, "expected a message") };
        Ok(fields)
    }
}

pub fn parse(text: &str) -> Result<Fields<'_>> {
    let mut parser = Parser(text);
    let fields = parser.fields(0).and_then(|fields| {
        ensure!(parser.0.is_empty(), "expected a field's name");
        Ok(fields)
    });
    let line = text[..text.len() - parser.0.len()].matches('\n').count() + 1;
    fields.map_err(|cause| cause.within(format_args!("line {line}")))
}

/// The text that is left.
struct Parser<'a>(&'a str);

impl<'a> Parser<'a> {
    fn skip_blanks(&mut self) {
        self.0 = self.0.trim_start();
        while self.0.starts_with('#') {
            self.0 = self.0.split_once('\n').map_or("", |(_, rest)| rest.trim_start());
        }
    }

    fn eat(&mut self, token: &str) -> bool {
        self.skip_blanks();
        self.0.strip_prefix(token).map(|rest| self.0 = rest).is_some()
    }

    fn word(&mut self) -> Option<&'a str> {
        self.skip_blanks();
        let rest = self
            .0
            .trim_start_matches(|letter: char| letter.is_alphanumeric() || "_+-.".contains(letter));
        let word = &self.0[..self.0.len() - rest.len()];
        self.0 = rest;
        Some(word).filter(|word| !word.is_empty())
    }

    fn fields(&mut self, depth: usize) -> Result<Fields<'a>> {
        ensure!(depth <= MAX_DEPTH, "messages are nested too deeply");
        let mut fields = Vec::new();
        while let Some(name) = self.word() {
            self.eat(":");
            if self.eat("[") {
                while !self.eat("]") {
                    fields.push((name, self.value(depth)?));
                    self.eat(",");
                }
            } else {
                fields.push((name, self.value(depth)?));
            }
            let _ = self.eat(",") || self.eat(";");
        }
        Ok(fields)
    }

    fn value(&mut self, depth: usize) -> Result<Value<'a>> {
        if self.eat("<<") {
            return self.block();
        }
        if let Some((_, close)) =
            [("{", "}"), ("<", ">")].into_iter().find(|(open, _)| self.eat(open))
        {
            let fields = self.fields(depth + 1)?;
            ensure!(self.eat(close), "expected '{close}'");
            return Ok(Value::Message(fields));
        }
        if let Some(word) = self.word() {
            return Ok(Value::Word(word));
        }
        ensure!(self.0.starts_with(['"', '\'']), "expected a value");
        let mut bytes = Vec::new();
        while let Some(quote) = ["\"", "'"].into_iter().find(|quote| self.eat(quote)) {
            self.quoted(quote, &mut bytes)?;
        }
        Ok(Value::Quoted(bytes))
    }

    /// The lines up to one that starts with the rest of this one.
    fn block(&mut self) -> Result<Value<'a>> {
        let unclosed = || error!(InvalidArgument, "a block that starts with << never ends");
        let (marker, rest) = self.0.split_at(self.0.find('\n').ok_or_else(unclosed)?);
        let (block, rest) = rest.split_once(&format!("\n{marker}")).ok_or_else(unclosed)?;
        self.0 = rest;
        Ok(Value::Quoted(block.strip_prefix('\n').unwrap_or(block).into()))
    }

    fn quoted(&mut self, quote: &str, bytes: &mut Vec<u8>) -> Result<()> {
        loop {
            let end =
                self.0.find(|letter| letter == '\\' || letter == '\n' || quote.contains(letter));
            let (plain, rest) = self.0.split_at(end.unwrap_or(self.0.len()));
            bytes.extend(plain.bytes());
            if let Some(rest) = rest.strip_prefix(quote) {
                self.0 = rest;
                return Ok(());
            }
            self.0 = rest
                .strip_prefix('\\')
                .ok_or_else(|| error!(InvalidArgument, "a string never ends"))?;
            bytes.push(
                self.escape().ok_or_else(|| error!(InvalidArgument, "an escape is not valid"))?,
            );
        }
    }

    fn escape(&mut self) -> Option<u8> {
        let named = "abfnrtv\\'\"?".find(self.0.chars().next()?);
        let (radix, most, rest) = match (named, self.0.strip_prefix('x')) {
            (Some(index), _) => {
                self.0 = &self.0[1..];
                return Some(b"\x07\x08\x0c\n\r\t\x0b\\'\"?"[index]);
            }
            (None, Some(rest)) => (16, 2, rest),
            (None, None) => (8, 3, self.0),
        };
        let digits = rest.chars().take(most).take_while(|digit| digit.is_digit(radix)).count();
        self.0 = &rest[digits..];
        u8::from_str_radix(&rest[..digits], radix).ok()
    }
}
