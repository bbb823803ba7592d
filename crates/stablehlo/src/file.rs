//! The header and the sections of a file.

use std::sync::Arc;

use weir_core::{Bytes, Result, bail, ensure, error};

use crate::cursor::{Cursor, entry};

const MAGIC: &[u8] = b"ML\xEFR";

/// The versions of the format that changed what we read.
pub mod since {
    pub const DIALECT_VERSIONS: usize = 1;
    pub const REGION_SECTIONS: usize = 2;
    pub const USE_ORDERS: usize = 3;
    pub const OPTIONAL_LOCATIONS: usize = 4;
    pub const PROPERTIES: usize = 5;
    pub const NEWEST: usize = 6;
}

const STRINGS: usize = 0;
const DIALECTS: usize = 1;
const ENTRIES: usize = 2;
const ENTRY_SIZES: usize = 3;
const CODE: usize = 4;
const PROPERTIES: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    Builtin,
    Vhlo,
    Other,
}

/// An attribute or a type, still encoded.
#[derive(Clone)]
pub struct Entry {
    /// `Other` also for one that is stored as text.
    pub dialect: Dialect,
    pub bytes: Cursor,
}

#[derive(Default)]
pub struct File {
    pub version: usize,
    pub producer: String,
    pub strings: Vec<Bytes>,
    /// Each with its dialect, as in `vhlo.add_v1`.
    pub op_names: Vec<Arc<str>>,
    pub attributes: Vec<Entry>,
    pub types: Vec<Entry>,
    pub properties: Vec<Cursor>,
    pub code: Cursor,
}

impl File {
    pub fn read(bytes: Bytes) -> Result<Self> {
        let mut cursor = Cursor::new(bytes);
        ensure!(cursor.take(MAGIC.len())?.rest() == MAGIC, "it is not MLIR bytecode");
        let version = cursor.number()?;
        ensure!(version <= since::NEWEST, "version {version} is newer than {}", since::NEWEST);
        let len = cursor.rest().iter().take_while(|&&byte| byte != 0).count();
        let producer = name(&cursor.take(len + 1)?.rest()[..len]);

        let mut sections = [const { None }; PROPERTIES + 1];
        while !cursor.is_empty() {
            let (id, section) = cursor.section()?;
            match sections.get_mut(usize::from(id)) {
                Some(place @ None) => *place = Some(section),
                _ => bail!(InvalidArgument, "section {id} is unknown or repeated"),
            }
        }
        let mut section = |id: usize| {
            let missing = || error!(InvalidArgument, "it is truncated: section {id} is missing");
            sections[id].take().ok_or_else(missing)
        };
        let (strings, code) = (strings(section(STRINGS)?)?, section(CODE)?);
        let mut file = Self { version, producer, strings, code, ..Self::default() };
        let dialects = file.read_names(section(DIALECTS)?)?;
        file.read_entries(&dialects, section(ENTRY_SIZES)?, section(ENTRIES)?)?;
        if version >= since::PROPERTIES {
            file.properties = section(PROPERTIES)?.list(Cursor::blob)?;
        }
        Ok(file)
    }

    pub fn string(&self, index: usize) -> Result<&Bytes> {
        entry(&self.strings, index, "strings")
    }

    /// Reads the names of the ops, and gives those of the dialects.
    fn read_names(&mut self, mut cursor: Cursor) -> Result<Vec<String>> {
        let flagged_since = |cursor: &mut Cursor, version| match self.version >= version {
            true => cursor.flagged(),
            false => Ok((cursor.number()?, false)),
        };
        let dialects = cursor.list(|cursor| {
            let (index, has_version) = flagged_since(cursor, since::DIALECT_VERSIONS)?;
            if has_version {
                cursor.section()?;
            }
            Ok(name(self.string(index)?))
        })?;
        if self.version >= since::OPTIONAL_LOCATIONS {
            let _op_count = cursor.number()?;
        }
        let mut op_names = Vec::new();
        while !cursor.is_empty() {
            let dialect = entry(&dialects, cursor.number()?, "dialects")?;
            op_names.extend(cursor.list(|cursor| {
                let op = name(self.string(flagged_since(cursor, since::PROPERTIES)?.0)?);
                Ok(format!("{dialect}.{op}").into())
            })?);
        }
        self.op_names = op_names;
        Ok(dialects)
    }

    fn read_entries(
        &mut self,
        names: &[String],
        mut sizes: Cursor,
        mut data: Cursor,
    ) -> Result<()> {
        let counts = [sizes.number()?, sizes.number()?];
        for (entries, count) in [&mut self.attributes, &mut self.types].into_iter().zip(counts) {
            while entries.len() < count {
                let dialect = match entry(names, sizes.number()?, "dialects")?.as_str() {
                    "builtin" => Dialect::Builtin,
                    "vhlo" => Dialect::Vhlo,
                    _ => Dialect::Other,
                };
                entries.extend(sizes.list(|sizes| {
                    let (len, is_binary) = sizes.flagged()?;
                    let dialect = if is_binary { dialect } else { Dialect::Other };
                    Ok(Entry { dialect, bytes: data.take(len)? })
                })?);
            }
        }
        Ok(())
    }
}

/// The lengths come first, and in reverse. Each string ends with a null.
fn strings(mut cursor: Cursor) -> Result<Vec<Bytes>> {
    let lens = cursor.list(Cursor::number)?;
    let string = |len: usize| Ok(cursor.take(len)?.rest().slice(..len.saturating_sub(1)));
    lens.into_iter().rev().map(string).collect()
}

/// No real name is long, and one long string could otherwise be copied for many ops.
fn name(bytes: &[u8]) -> String {
    String::from_utf8_lossy(&bytes[..bytes.len().min(64)]).into_owned()
}
