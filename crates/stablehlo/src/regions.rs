//! The section that holds the operations.

use weir_core::{Result, bail, ensure, error};

use crate::cursor::{Cursor, entry};
use crate::file::{File, since};
use crate::op_versions::{self, Known};
use crate::tables::Tables;
use crate::{Attribute, Dictionary, Operation, Region, Type, ValueId};

/// Regions nest this deep at most, which fits a small stack.
const MAX_NESTING: usize = 32;

const HAS_ATTRIBUTES: u8 = 1;
const HAS_RESULTS: u8 = 2;
const HAS_OPERANDS: u8 = 4;
const HAS_SUCCESSORS: u8 = 8;
const HAS_REGIONS: u8 = 16;
const HAS_USE_ORDERS: u8 = 32;
const HAS_PROPERTIES: u8 = 64;

/// The values of one open region. The file numbers them from `first`, and reuses the numbers
/// once the region has ended.
#[derive(Default)]
struct Scope {
    first: usize,
    /// How many numbers the region has claimed.
    claimed: usize,
    values: Vec<ValueId>,
}

struct Reader<'a> {
    tables: Tables<'a>,
    /// For each of the file's op names.
    known: Vec<Option<Known>>,
    /// Those that operands can reach, outermost first.
    scopes: Vec<Scope>,
    nesting: usize,
    value_count: usize,
}

/// The outermost block.
pub fn read(file: &File) -> Result<Region> {
    let known = file.op_names.iter().map(|name| op_versions::find(name)).collect();
    let scopes = vec![Scope::default()];
    let mut reader =
        Reader { tables: Tables::new(file), known, scopes, nesting: 0, value_count: 0 };
    reader.block(&mut file.code.clone())
}

impl Reader<'_> {
    fn has(&self, version: usize) -> bool {
        self.tables.file.version >= version
    }

    fn region(&mut self, cursor: &mut Cursor) -> Result<Region> {
        match cursor.number()? {
            0 => return Ok(Region::default()),
            1 => {}
            count => bail!(InvalidArgument, "a region has {count} blocks, and not one"),
        }
        ensure!(self.nesting < MAX_NESTING, "regions nest more than {MAX_NESTING} deep");
        let first = self.scopes.last().map_or(0, |outer| outer.first.saturating_add(outer.claimed));
        self.scopes.push(Scope { first, claimed: cursor.number()?, values: Vec::new() });
        self.nesting += 1;
        let region = self.block(cursor)?;
        self.nesting -= 1;
        self.scopes.pop();
        Ok(region)
    }

    fn block(&mut self, cursor: &mut Cursor) -> Result<Region> {
        let (count, has_arguments) = cursor.flagged()?;
        let mut region = Region::default();
        if has_arguments {
            let types = cursor.list(|cursor| {
                let (index, has_location) = match self.has(since::OPTIONAL_LOCATIONS) {
                    true => cursor.flagged()?,
                    false => (cursor.number()?, true),
                };
                if has_location {
                    cursor.number()?;
                }
                self.tables.type_at(index)
            })?;
            if self.has(since::USE_ORDERS) && cursor.byte()? != 0 {
                skip_use_orders(cursor, types.len())?;
            }
            region.arguments = self.define(types);
        }
        for _ in 0..count {
            region.operations.push(self.operation(cursor)?);
        }
        Ok(region)
    }

    fn operation(&mut self, cursor: &mut Cursor) -> Result<Operation> {
        let (file, index) = (self.tables.file, cursor.number()?);
        let stored_name = entry(&file.op_names, index, "op names")?.clone();
        let (known, parts, _location) = (self.known[index], cursor.byte()?, cursor.number()?);
        let (mut attributes, mut properties) = (Dictionary::default(), Vec::new());
        let (mut types, mut operands) = (Vec::new(), Vec::new());
        if parts & HAS_ATTRIBUTES != 0
            && let Attribute::Dictionary(dictionary) = self.tables.attribute(cursor)?
        {
            attributes = dictionary;
        }
        if parts & HAS_PROPERTIES != 0 {
            let mut stored = entry(&file.properties, cursor.number()?, "properties")?.clone();
            for name in known.iter().flat_map(|known| known.properties.split_whitespace()) {
                properties.push((name, self.tables.attribute(&mut stored)?));
            }
        }
        if parts & HAS_RESULTS != 0 {
            types = cursor.list(|cursor| self.tables.type_at(cursor.number()?))?;
        }
        if parts & HAS_OPERANDS != 0 {
            operands = cursor.list(|cursor| self.value(cursor.number()?))?;
        }
        ensure!(parts & HAS_SUCCESSORS == 0, "'{stored_name}' jumps to another block");
        if parts & HAS_USE_ORDERS != 0 {
            skip_use_orders(cursor, types.len())?;
        }
        let regions = if parts & HAS_REGIONS != 0 { self.regions(cursor)? } else { Vec::new() };
        let (name, results) = (known.map(|known| known.name), self.define(types));
        Ok(Operation { name, stored_name, operands, results, regions, properties, attributes })
    }

    fn regions(&mut self, cursor: &mut Cursor) -> Result<Vec<Region>> {
        let (count, is_isolated) = cursor.flagged()?;
        let hidden = is_isolated.then(|| std::mem::take(&mut self.scopes));
        let has_section = is_isolated && self.has(since::REGION_SECTIONS);
        let cursor = if has_section { &mut cursor.section()?.1 } else { cursor };
        let regions = (0..count).map(|_| self.region(cursor)).collect();
        if let Some(scopes) = hidden {
            self.scopes = scopes;
        }
        regions
    }

    fn define(&mut self, types: Vec<Type>) -> Vec<(ValueId, Type)> {
        let ids = (self.value_count..self.value_count + types.len()).map(ValueId);
        self.value_count += types.len();
        self.scopes.last_mut().into_iter().for_each(|scope| scope.values.extend(ids.clone()));
        ids.zip(types).collect()
    }

    fn value(&self, number: usize) -> Result<ValueId> {
        let scope = self.scopes.iter().rfind(|scope| scope.first <= number);
        let value = scope.and_then(|scope| scope.values.get(number - scope.first).copied());
        value.ok_or_else(|| error!(InvalidArgument, "value {number} is used before it is defined"))
    }
}

/// The order in which `count` values list their users changes no result.
fn skip_use_orders(cursor: &mut Cursor, count: usize) -> Result<()> {
    for _ in 0..if count > 1 { cursor.number()? } else { 1 } {
        if count > 1 {
            cursor.number()?;
        }
        (0..cursor.flagged()?.0).try_for_each(|_| cursor.number().map(drop))?;
    }
    Ok(())
}
