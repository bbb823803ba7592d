//! Reads the wire format of `Example` and `SequenceExample` in place. Like TensorFlow's reader, it
//! knows only the fields that writers put in a feature. `None` is bad data.

use weir_core::{Bytes, Element, Result, Tensor};

const VARINT: u8 = 0;
const FIXED64: u8 = 1;
const DELIMITED: u8 = 2;
const FIXED32: u8 = 5;

const fn key(field: u8, wire_type: u8) -> u8 {
    field << 3 | wire_type
}

struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    #[inline]
    fn varint(&mut self) -> Option<u64> {
        let mut value = 0;
        for (at, &byte) in self.0.iter().take(10).enumerate() {
            value |= u64::from(byte & 0x7f) << (7 * at);
            if byte < 0x80 {
                self.0 = &self.0[at + 1..];
                return Some(value);
            }
        }
        None
    }

    #[inline]
    fn take(&mut self, len: usize) -> Option<&'a [u8]> {
        self.0.split_off(..len)
    }

    /// As in TensorFlow, a message that claims more than is left has the rest.
    #[inline]
    fn delimited(&mut self) -> Option<&'a [u8]> {
        let len = self.varint()?;
        self.take(self.0.len().min(len as usize))
    }

    /// Steps over `key` if it comes next.
    #[inline]
    fn expect(&mut self, key: u8) -> Option<()> {
        self.0 = self.0.strip_prefix(&[key])?;
        Some(())
    }

    /// The content of the next field, which must be a message of this number.
    #[inline]
    fn message(&mut self, number: u8) -> Option<&'a [u8]> {
        self.expect(key(number, DELIMITED))?;
        self.delimited()
    }

    /// Like [`Self::message`], but the content must be whole.
    #[inline]
    fn string(&mut self, number: u8) -> Option<&'a [u8]> {
        self.expect(key(number, DELIMITED))?;
        let len = self.varint()?;
        self.take(len as usize)
    }

    fn is_at(&self, key: u8) -> bool {
        self.0.first() == Some(&key)
    }

    fn skip_field(&mut self) -> Option<()> {
        match self.varint()? as u8 & 7 {
            VARINT => self.varint().map(drop),
            FIXED64 => self.take(8).map(drop),
            DELIMITED => self.delimited().map(drop),
            FIXED32 => self.take(4).map(drop),
            _ => None,
        }
    }

    /// Reads the map entry that this is: its name and its value, in either order.
    #[inline]
    fn entry(mut self) -> Option<(&'a [u8], &'a [u8])> {
        let (mut name, mut value) = (&self.0[..0], &self.0[..0]);
        for _ in 0..2 {
            if self.is_at(key(1, DELIMITED)) {
                name = self.string(1)?;
            } else {
                value = self.string(2)?;
            }
        }
        self.0.is_empty().then_some((name, value))
    }
}

/// Visits the name and value of each entry of the map in field `number` of `record`.
pub fn for_entries<'a>(
    record: &'a [u8],
    number: u8,
    mut visit: impl FnMut(&'a [u8], &'a [u8]),
) -> Option<()> {
    let mut record = Reader(record);
    while !record.0.is_empty() {
        if record.expect(key(number, DELIMITED)).is_none() {
            record.skip_field()?;
            continue;
        }
        let mut map = Reader(record.delimited()?);
        while !map.0.is_empty() {
            let (name, value) = Reader(map.message(1)?).entry()?;
            visit(name, value);
        }
    }
    Some(())
}

/// Each `Feature` of a `FeatureList`.
pub fn steps(list: &[u8]) -> impl Iterator<Item = Option<&[u8]>> {
    let mut reader = Reader(list);
    std::iter::from_fn(move || {
        (!reader.0.is_empty()).then(|| {
            let item = reader.message(1);
            if item.is_none() {
                reader.0 = &[];
            }
            item
        })
    })
}

/// One of the three types that a feature's values can have.
pub trait Value: Element {
    /// The field of `Feature` that holds a list of them.
    const FIELD: u8;

    /// Appends the values of `list`, which is a part of `record`. As in TensorFlow, a packed run
    /// ends the list.
    fn append(list: &[u8], record: &Bytes, values: &mut Vec<Self>) -> Option<()>;

    fn into_vector(values: Vec<Self>) -> Result<Tensor> {
        Tensor::new(&[values.len()], &values)
    }

    /// The list in `feature`, unless it is of another type.
    fn list(feature: &[u8]) -> Option<&[u8]> {
        if feature.is_empty() { Some(feature) } else { Reader(feature).message(Self::FIELD) }
    }
}

impl Value for Bytes {
    const FIELD: u8 = 1;

    fn into_vector(values: Vec<Self>) -> Result<Tensor> {
        Ok(Tensor::from_strings(values))
    }

    fn append(list: &[u8], record: &Bytes, values: &mut Vec<Self>) -> Option<()> {
        let mut list = Reader(list);
        while !list.0.is_empty() {
            values.push(record.slice_ref(list.string(1)?));
        }
        Some(())
    }
}

impl Value for f32 {
    const FIELD: u8 = 2;

    fn append(list: &[u8], _: &Bytes, values: &mut Vec<Self>) -> Option<()> {
        let mut list = Reader(list);
        if list.expect(key(1, DELIMITED)).is_some() {
            let len = list.varint()? as usize;
            let packed = list.take(len - len % size_of::<Self>())?.as_chunks().0;
            values.extend(packed.iter().map(|&bytes| Self::from_le_bytes(bytes)));
            return Some(());
        }
        while !list.0.is_empty() {
            list.expect(key(1, FIXED32))?;
            values.push(Self::from_le_bytes(list.take(size_of::<Self>())?.try_into().ok()?));
        }
        Some(())
    }
}

impl Value for i64 {
    const FIELD: u8 = 3;

    fn append(list: &[u8], _: &Bytes, values: &mut Vec<Self>) -> Option<()> {
        let mut list = Reader(list);
        let is_packed = list.is_at(key(1, DELIMITED));
        if is_packed {
            list = Reader(list.message(1)?);
        }
        while !list.0.is_empty() {
            if !is_packed {
                list.expect(key(1, VARINT))?;
            }
            values.push(list.varint()? as Self);
        }
        Some(())
    }
}
