//! The operations that a filesystem can leave to us, made of its simpler ones.

use std::io::{self, ErrorKind};
use std::path::Path;

use super::folder_of;
use super::system::{FileSystem, Kind, Leftovers};

const COPIED_BYTES: u64 = 8 << 20;

pub fn duplicate(system: &impl FileSystem, from: &Path, to: &Path) -> io::Result<()> {
    let source = system.open(from)?;
    let size = source.stat()?.size;
    let mut buffer = vec![0; size.min(COPIED_BYTES) as usize];
    let mut copy = system.overwrite(to)?;
    for offset in (0..size).step_by(COPIED_BYTES as usize) {
        let piece = &mut buffer[..(size - offset).min(COPIED_BYTES) as usize];
        source.read_exact_at(piece, offset)?;
        copy.write_all(piece)?;
    }
    copy.sync().and_then(|()| copy.close())
}

pub fn make_folders(system: &impl FileSystem, mut folder: &Path) -> io::Result<()> {
    let mut missing = Vec::new();
    let is_root = |path| folder_of(path) == path;
    while !is_root(folder) {
        // The plugin for gs:// knows a bucket only by a name that ends with a slash.
        let name = if is_root(folder_of(folder)) { folder.join("") } else { folder.into() };
        match system.stat(&name) {
            Ok(found) if found.kind == Kind::Folder => break,
            Ok(_) => return Err(ErrorKind::NotADirectory.into()),
            Err(error) if error.kind() == ErrorKind::NotFound => missing.push(name),
            Err(error) => return Err(error),
        }
        folder = folder_of(folder);
    }
    missing.iter().rev().try_for_each(|folder| match system.make_folder(folder) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(()),
        result => result,
    })
}

/// Removes all that it can. It removes a link, and not what that points to.
pub fn remove_tree(system: &(impl FileSystem + ?Sized), top: &Path) -> Result<(), Leftovers> {
    if !system.is_link(top) {
        system.stat(top)?;
    }
    let (mut stuck_files, mut stuck_folders) = (Vec::new(), Vec::new());
    let (mut pending, mut emptied) = (vec![top.to_owned()], Vec::new());
    while let Some(path) = pending.pop() {
        // This comes first because a plugin cannot tell a link from a folder.
        let Err(refusal) = system.remove_file(&path) else { continue };
        if system.is_link(&path) || !system.stat(&path).is_ok_and(|it| it.kind == Kind::Folder) {
            stuck_files.push(refusal);
            continue;
        }
        match system.list(&path) {
            Ok(children) => {
                pending.extend(children);
                emptied.push(path);
            }
            Err(refusal) => stuck_folders.push(refusal),
        }
    }
    stuck_folders.extend(emptied.iter().rev().filter_map(|it| system.remove_folder(it).err()));
    let (files, folders) = (stuck_files.len() as u64, stuck_folders.len() as u64);
    let first = stuck_files.into_iter().chain(stuck_folders).next();
    first.map_or(Ok(()), |cause| Err(Leftovers { files, folders, cause }))
}
