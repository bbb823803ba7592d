//! One scheme of a plugin, as a filesystem.
//!
//! # Safety
//! Each call of an entry relies on the promise that [`Plugin::start`] takes, and passes the state
//! that `init` made, terminated names, and room for the results.

use std::ffi::{CStr, CString, c_char, c_int};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{io, ptr};

use weir_core::{Code, Result, error};
use weir_io::files::{self, FileSystem, Leftovers, Readable, Statistics, Writable, defaults};

use super::filesystem_interface::{TF_Filesystem, TF_FilesystemOps};
use super::handles::{Reader, Writer};
use super::registration::Tables;
use super::{broken, call, names, needed, to_io};
use crate::ffi::{Required, array};
use crate::tf_file_statistics::TF_FileStatistics;
use crate::tf_status::TF_Status;

type State = *const TF_Filesystem;
type Name = *const c_char;
type Action = unsafe extern "C" fn(State, Name, *mut TF_Status);
type Transfer = unsafe extern "C" fn(State, Name, Name, *mut TF_Status);
type Listing = unsafe extern "C" fn(State, Name, *mut *mut *mut c_char, *mut TF_Status) -> c_int;

#[derive(Clone)]
pub struct Plugin(Arc<Started>);

struct Started {
    tables: Tables,
    /// Boxed, since the plugin may keep its address.
    state: Box<TF_Filesystem>,
}

// SAFETY: The interface lets any threads use a filesystem at once.
unsafe impl Send for TF_Filesystem {}
// SAFETY: The same.
unsafe impl Sync for TF_Filesystem {}

impl Drop for Started {
    fn drop(&mut self) {
        if let Some(cleanup) = self.tables.paths.cleanup {
            // SAFETY: `init` succeeded, and this is the last use of the state.
            unsafe { cleanup(&mut *self.state) };
        }
    }
}

impl Plugin {
    /// # Safety
    /// The entries of `tables` keep to the interface.
    pub unsafe fn start(tables: Tables) -> Result<Self> {
        let (mut state, mut status) = (Box::<TF_Filesystem>::default(), TF_Status::default());
        // SAFETY: The caller vouches for the entry.
        unsafe { tables.paths.init.required("init")?(&mut *state, &mut status) };
        status.to_result().map(|()| Self(Arc::new(Started { tables, state })))
    }

    pub fn tables(&self) -> &Tables {
        &self.0.tables
    }

    fn entries(&self) -> &TF_FilesystemOps {
        &self.0.tables.paths
    }

    /// Calls an entry with the state and the plugin's name for `path`.
    fn at<T>(
        &self,
        path: &Path,
        entry: impl FnOnce(State, Name, &mut TF_Status) -> T,
    ) -> io::Result<T> {
        let name = self.translate(path)?;
        call(|status| entry(&*self.0.state, name.as_ptr(), status))
    }

    fn translate(&self, path: &Path) -> io::Result<CString> {
        let uri = path.as_os_str().as_encoded_bytes();
        let terminated = |name: Vec<u8>| {
            CString::new(name).map_err(|_| to_io(error!(InvalidArgument, "the path holds a zero")))
        };
        let Some(translate) = self.entries().translate_name else {
            return terminated(names::cleaned_path(uri));
        };
        let uri = terminated(uri.into())?;
        // SAFETY: See the module. The entry hands over its result.
        let name = unsafe { self.adopt(translate(&*self.0.state, uri.as_ptr())) };
        name.ok_or_else(|| broken("translated a name to null"))
    }

    /// # Safety
    /// `text` is null, or a string that the plugin has handed over.
    unsafe fn adopt(&self, text: *mut c_char) -> Option<CString> {
        // SAFETY: The caller promises the string, which is ours to free.
        (!text.is_null()).then(|| unsafe {
            let copy = CStr::from_ptr(text).into();
            (self.tables().free)(text.cast());
            copy
        })
    }

    fn act(&self, entry: Action, path: &Path) -> io::Result<()> {
        // SAFETY: See the module.
        self.at(path, |state, name, status| unsafe { entry(state, name, status) })
    }

    fn transfer(&self, entry: Transfer, from: &Path, to: &Path) -> io::Result<()> {
        let to = self.translate(to)?;
        // SAFETY: See the module.
        self.at(from, |state, from, status| unsafe { entry(state, from, to.as_ptr(), status) })
    }

    fn names(&self, entry: Listing, path: &Path) -> io::Result<Vec<CString>> {
        let mut all = ptr::null_mut();
        // SAFETY: See the module. On success the entry hands over the array and each string.
        unsafe {
            let count =
                self.at(path, |state, name, status| entry(state, name, &mut all, status))?;
            let texts = array(all, count, "names").map_err(|_| broken("gave no list of names"))?;
            let names = texts.iter().filter_map(|&text| self.adopt(text)).collect();
            if !all.is_null() {
                (self.tables().free)(all.cast());
            }
            Ok(names)
        }
    }

    /// What a plugin without `stat` can tell.
    fn piece_together(&self, path: &Path) -> io::Result<TF_FileStatistics> {
        let entries = self.entries();
        entries.path_exists.map_or(Ok(()), |exists| self.act(exists, path))?;
        let ask = |entry: unsafe extern "C" fn(State, Name, *mut TF_Status) -> bool| {
            self.at(path, |state, name, status| {
                // SAFETY: See the module.
                let answer = unsafe { entry(state, name, status) };
                // This is how most plugins say no.
                if status.to_result().is_err_and(|it| it.code() == Code::FailedPrecondition) {
                    status.record(None);
                }
                answer
            })
        };
        if entries.is_directory.map_or(Ok(false), ask)? {
            return Ok(TF_FileStatistics { is_directory: true, ..Default::default() });
        }
        let size = needed(entries.get_file_size, "stat")?;
        // SAFETY: See the module.
        let length = self.at(path, |state, name, status| unsafe { size(state, name, status) })?;
        Ok(TF_FileStatistics { length, ..Default::default() })
    }
}

impl FileSystem for Plugin {
    fn stat(&self, path: &Path) -> io::Result<Statistics> {
        let Some(stat) = self.entries().stat else { return Ok(self.piece_together(path)?.into()) };
        let mut found = TF_FileStatistics::default();
        // SAFETY: See the module.
        self.at(path, |state, name, status| unsafe { stat(state, name, &mut found, status) })?;
        Ok(found.into())
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<PathBuf>> {
        let names = self.names(needed(self.entries().get_children, "get_children")?, folder)?;
        // An object store ends a folder's name with a slash, and no name may lead out of `folder`.
        let child = |name: &CString| {
            let first =
                name.to_bytes().split(|&byte| byte == b'/').find(|part| !part.is_empty())?;
            Some(folder.join(files::verbatim_path(first).ok()?.file_name()?))
        };
        let mut children: Vec<_> = names.iter().filter_map(child).collect();
        children.sort();
        children.dedup();
        Ok(children)
    }

    fn matching(&self, pattern: &Path) -> Option<Vec<PathBuf>> {
        let names = self.names(self.entries().get_matching_paths?, pattern).ok()?;
        let (origin, _) = names::split(pattern.as_os_str().as_encoded_bytes());
        // A translated name would be taken for a local path.
        let uri = |name: &CString| {
            let name = name.to_bytes();
            let slash: &[u8] = if name.starts_with(b"/") { b"" } else { b"/" };
            let is_uri = name.windows(3).any(|part| part == b"://");
            let uri = if is_uri { name.into() } else { [origin, slash, name].concat() };
            files::verbatim_path(&uri).ok().map(PathBuf::from)
        };
        Some(names.iter().filter_map(uri).collect())
    }

    fn open(&self, path: &Path) -> io::Result<Box<dyn Readable>> {
        let open = needed(self.entries().new_random_access_file, "new_random_access_file")?;
        let mut file = Box::default();
        // SAFETY: See the module.
        self.at(path, |state, name, status| unsafe { open(state, name, &mut *file, status) })?;
        Ok(Box::new(Reader { plugin: self.clone(), file, path: path.into() }))
    }

    fn overwrite(&self, path: &Path) -> io::Result<Box<dyn Writable>> {
        let open = needed(self.entries().new_writable_file, "new_writable_file")?;
        let mut file = Box::default();
        // SAFETY: See the module.
        self.at(path, |state, name, status| unsafe { open(state, name, &mut *file, status) })?;
        Ok(Box::new(Writer { plugin: self.clone(), file, is_torn: false, is_closed: false }))
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        match self.entries().rename_file {
            Some(rename) => self.transfer(rename, from, to),
            // Copying a file over itself would empty it.
            None if self.translate(from)? == self.translate(to)? => Ok(()),
            None => self.duplicate(from, to).and_then(|()| self.remove_file(from)),
        }
    }

    fn duplicate(&self, from: &Path, to: &Path) -> io::Result<()> {
        let Some(copy) = self.entries().copy_file else {
            return defaults::duplicate(self, from, to);
        };
        self.transfer(copy, from, to)?;
        // The plugin for gs:// would keep the old size of `to`, and then refuse to read the file.
        if let Some(flush_caches) = self.entries().flush_caches {
            // SAFETY: See the module.
            unsafe { flush_caches(&*self.0.state) };
        }
        Ok(())
    }

    fn remove_file(&self, path: &Path) -> io::Result<()> {
        self.act(needed(self.entries().delete_file, "delete_file")?, path)
    }

    fn remove_folder(&self, folder: &Path) -> io::Result<()> {
        self.act(needed(self.entries().delete_dir, "delete_dir")?, folder)
    }

    fn remove_tree(&self, top: &Path) -> Result<(), Leftovers> {
        let Some(remove) = self.entries().delete_recursively else {
            return defaults::remove_tree(self, top);
        };
        let (mut files, mut folders) = (0, 0);
        // SAFETY: See the module.
        let outcome = self.at(top, |state, name, status| unsafe {
            remove(state, name, &mut files, &mut folders, status);
        });
        let cause = match outcome {
            Ok(()) if (files, folders) == (0, 0) => return Ok(()),
            Ok(()) => to_io(error!(Unknown, "the filesystem plugin left some of it")),
            Err(cause) => cause,
        };
        Err(Leftovers { files, folders, cause })
    }

    fn make_folder(&self, folder: &Path) -> io::Result<()> {
        self.act(needed(self.entries().create_dir, "create_dir")?, folder)
    }

    fn make_folders(&self, folder: &Path) -> io::Result<()> {
        match self.entries().recursively_create_dir {
            Some(make) => self.act(make, folder),
            None => defaults::make_folders(self, folder),
        }
    }
}
