//! The primitives of MLIR bytecode.

use weir_core::{Bytes, Result, ensure, error};

const PADDING: u8 = 0xCB;

/// The bytes of a file, or of a part of it, that are still to be read.
#[derive(Clone, Default)]
pub struct Cursor {
    rest: Bytes,
    /// From the start of the file, which alignments refer to.
    position: usize,
}

impl Cursor {
    pub fn new(file: Bytes) -> Self {
        Self { rest: file, position: 0 }
    }

    pub fn rest(&self) -> &Bytes {
        &self.rest
    }

    pub fn is_empty(&self) -> bool {
        self.rest.is_empty()
    }

    /// A cursor for the next `len` bytes, which this one skips.
    pub fn take(&mut self, len: usize) -> Result<Self> {
        let (position, left) = (self.position, self.rest.len());
        ensure!(len <= left, "it is truncated: {len} bytes are due at {position}, not {left}");
        self.position += len;
        Ok(Self { rest: self.rest.split_to(len), position })
    }

    pub fn byte(&mut self) -> Result<u8> {
        Ok(self.take(1)?.rest[0])
    }

    /// The trailing zeros of the first byte tell how many more follow.
    pub fn unsigned(&mut self) -> Result<u64> {
        let first = self.byte()?;
        let more = first.trailing_zeros();
        let tail = self.take(more as usize)?.rest;
        let tail = tail.iter().rev().fold(0, |high, &low| high << 8 | u64::from(low));
        Ok(if first == 0 { tail } else { (tail << 8 | u64::from(first)) >> (more + 1) })
    }

    pub fn signed(&mut self) -> Result<i64> {
        let zigzag = self.unsigned()?;
        Ok((zigzag >> 1) as i64 ^ -((zigzag & 1) as i64))
    }

    /// A count, a length or an index.
    pub fn number(&mut self) -> Result<usize> {
        Ok(usize::try_from(self.unsigned()?).unwrap_or(usize::MAX))
    }

    /// A number whose lowest bit is a flag.
    pub fn flagged(&mut self) -> Result<(usize, bool)> {
        let both = self.number()?;
        Ok((both >> 1, both & 1 == 1))
    }

    /// A length, and then that many bytes.
    pub fn blob(&mut self) -> Result<Self> {
        let len = self.number()?;
        self.take(len)
    }

    /// A count, and then that many items. Each must take at least one byte.
    pub fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = Vec::new();
        for _ in 0..self.number()? {
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// A section's id and its contents.
    pub fn section(&mut self) -> Result<(u8, Self)> {
        let (id, len) = (self.byte()?, self.number()?);
        if id & 0x80 != 0 {
            let alignment = self.number()?;
            ensure!(alignment.is_power_of_two(), "a section is aligned to {alignment} bytes");
            while !self.position.is_multiple_of(alignment) {
                ensure!(self.byte()? == PADDING, "a section's padding is damaged");
            }
        }
        Ok((id & 0x7F, self.take(len)?))
    }
}

/// The entry at `index` of a table of these `things`.
pub fn entry<'a, T>(table: &'a [T], index: usize, things: &str) -> Result<&'a T> {
    let count = table.len();
    table.get(index).ok_or_else(|| error!(InvalidArgument, "{index} is none of {count} {things}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cursor(bytes: &'static [u8]) -> Cursor {
        Cursor::new(Bytes::from_static(bytes))
    }

    #[test]
    fn numbers_of_each_length() {
        assert_eq!(cursor(&[0xFF]).unsigned(), Ok(127));
        assert_eq!(cursor(&[0x02, 0x02]).unsigned(), Ok(128));
        assert_eq!(
            cursor(&[0x80, 255, 255, 255, 255, 255, 255, 255]).unsigned(),
            Ok((1 << 56) - 1)
        );
        assert_eq!(cursor(&[0, 255, 255, 255, 255, 255, 255, 255, 255]).signed(), Ok(i64::MIN));
        assert_eq!(cursor(&[0x0B]).signed(), Ok(-3));
    }

    #[test]
    fn a_claimed_count_allocates_nothing() {
        let error = cursor(&[0, 255, 255, 255, 255, 255, 255, 255, 127, 1]).list(Cursor::byte);
        assert!(error.unwrap_err().message().contains("truncated"));
    }
}
