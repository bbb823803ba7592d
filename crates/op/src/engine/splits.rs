//! Row splits: where each row of a ragged tensor begins among its values, and where the last ends.

use std::ops::Range;

use weir_core::{Result, Tensor, ensure};

/// The rows into which `splits` cuts `len` values.
pub fn row_ranges(splits: &Tensor, len: usize) -> Result<Vec<Range<usize>>> {
    splits.with_rank::<1>()?;
    let splits = splits.to_ints()?;
    let covers = splits.first() == Some(&0) && splits.last() == Some(&(len as i64));
    ensure!(covers && splits.is_sorted(), "row splits must rise from 0 to the {len} values");
    Ok(splits.windows(2).map(|pair| pair[0] as usize..pair[1] as usize).collect())
}
