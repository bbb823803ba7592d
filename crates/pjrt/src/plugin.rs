//! Loading a plugin, and calling its functions.

use std::error::Error as _;
use std::path::Path;
use std::slice;

use libloading::Library;
use parking_lot::Mutex;
use weir_core::{Code, Error, Ledger, Result, bail, error};
use weir_kernels::fork::{self, unshielded};

use crate::table::{
    Arguments, AwaitEvent, DestroyError, DestroyEvent, ErrorCode, ErrorMessage, Function, Head,
    Initialize, LAST_SLOT, Object,
};

const MAJOR_VERSION: i32 = 0;
/// Before this, the table's order was not settled.
const OLDEST_MINOR_VERSION: i32 = 29;

static LOADED: Mutex<Vec<&'static Plugin>> = Mutex::new(Vec::new());

pub struct Plugin {
    functions: &'static [Option<Function>],
    /// The plugin's threads exist only in this fork generation.
    generation: u64,
}

impl Plugin {
    /// The one function that a plugin exports.
    pub const ENTRY: &str = "GetPjrtApi";

    /// Loads and initializes the plugin in this file, unless that has been done.
    pub fn open(path: &Path) -> Result<&'static Self> {
        let functions = functions(path)?;
        let mut loaded = LOADED.lock();
        if let Some(plugin) = loaded.iter().find(|plugin| std::ptr::eq(plugin.functions, functions))
        {
            return Ok(plugin);
        }
        let plugin = Self { functions, generation: fork::generation() };
        // SAFETY: The arguments hold no pointer.
        unsafe { plugin.call(Initialize::new()) }?;
        loaded.push(Box::leak(Box::new(plugin)));
        Ok(loaded[loaded.len() - 1])
    }

    /// Whether calls can work, which they cannot in the child of a `fork`.
    #[inline]
    pub fn is_alive(&self) -> bool {
        self.generation == fork::generation()
    }

    /// Gives the arguments back, with the results filled in.
    ///
    /// # Safety
    /// Each pointer in `arguments` is what PJRT requires of it, and each object is this plugin's.
    #[inline]
    pub(crate) unsafe fn call<A: Arguments>(&self, mut arguments: A) -> Result<A> {
        if !self.is_alive() {
            bail!(FailedPrecondition, "a PJRT plugin cannot be used in the child of a fork");
        }
        // SAFETY: The caller vouches for the arguments.
        let failure = unsafe { self.invoke(&mut arguments) }?;
        if failure.is_null() {
            return Ok(arguments);
        }
        // SAFETY: The plugin has just made the error.
        Err(unsafe { self.take_error(failure) }?)
    }

    /// Waits for an event, destroys it, and gives the error of the work that it stands for.
    ///
    /// # Safety
    /// `event` is null, or an event of this plugin that nothing else uses.
    pub(crate) unsafe fn finish(&self, event: Object) -> Result<()> {
        if event.is_null() {
            return Ok(());
        }
        // SAFETY: The event is live until the second call.
        unsafe {
            let outcome = self.call(AwaitEvent { event, ..AwaitEvent::new() });
            self.call(DestroyEvent { event, ..DestroyEvent::new() })?;
            outcome.map(drop)
        }
    }

    /// # Safety
    /// As for [`Self::call`].
    #[inline]
    unsafe fn invoke<A: Arguments>(&self, arguments: &mut A) -> Result<Object> {
        let Some(function) = self.functions[A::SLOT] else {
            bail!(Unimplemented, "the PJRT plugin has no function in place {}", A::SLOT);
        };
        // SAFETY: `A` is the struct of the function in its slot.
        Ok(unsafe { function(std::ptr::from_mut(arguments).cast()) })
    }

    /// # Safety
    /// `error` is an error of this plugin that nothing else uses.
    #[cold]
    unsafe fn take_error(&self, error: Object) -> Result<Error> {
        let mut code = ErrorCode { error, ..ErrorCode::new() };
        let mut message = ErrorMessage { error, ..ErrorMessage::new() };
        // SAFETY: The message lasts as long as the error, which is destroyed after it is copied.
        // Two of these functions return nothing, so what they seem to return is not looked at.
        unsafe {
            self.invoke(&mut code)?;
            self.invoke(&mut message)?;
            let text = String::from_utf8_lossy(lent(message.text, message.len)).into_owned();
            self.invoke(&mut DestroyError { error, ..DestroyError::new() })?;
            Ok(Error::new(Code::from_number(code.code), text))
        }
    }
}

/// A list that the plugin owns.
///
/// # Safety
/// Unless `first` is null, `len` values are there for as long as the slice is used.
pub(crate) unsafe fn lent<'a, T>(first: *const T, len: usize) -> &'a [T] {
    // SAFETY: The caller promises the values.
    if first.is_null() { &[] } else { unsafe { slice::from_raw_parts(first, len) } }
}

/// Opens each file once and for good. Even one that is refused may have started threads in its code.
fn library(path: &Path) -> Result<&'static Library> {
    static OPENED: Ledger<Library> = Ledger::new();
    let name = format!("{path:?}");
    if let Some(known) = OPENED.all(&name).next() {
        return Ok(known);
    }
    // SAFETY: The host vouches for the constructors of a library that it names.
    let opened = unshielded(|| unsafe { Library::new(path) })
        .map_err(|failure| error!(NotFound, "{}", failure.source().unwrap_or(&failure)))?;
    Ok(OPENED.add(&name, opened))
}

fn functions(path: &Path) -> Result<&'static [Option<Function>]> {
    let (library, shown, entry) = (library(path)?, path.display(), Plugin::ENTRY);
    // SAFETY: A function of this name has this type.
    let get = unsafe { library.get::<unsafe extern "C" fn() -> *const Head>(entry) }
        .map_err(|_| error!(NotFound, "not a PJRT plugin: there is no {entry} in '{shown}'"))?;
    // SAFETY: It takes nothing, and gives null or a table that is never freed.
    let table = unsafe { get() };
    // SAFETY: Every version of the table begins with this head.
    let Some(&Head { size, major, minor, .. }) = (unsafe { table.as_ref() }) else {
        bail!(FailedPrecondition, "{entry} gave no table of functions in '{shown}'");
    };
    let count = size.saturating_sub(size_of::<Head>()) / size_of::<Function>();
    if major != MAJOR_VERSION || minor < OLDEST_MINOR_VERSION || count <= LAST_SLOT {
        bail!(
            FailedPrecondition,
            "incompatible PJRT version {major}.{minor} with {count} functions: Weir needs \
             {MAJOR_VERSION}.{OLDEST_MINOR_VERSION} or a later {MAJOR_VERSION}.x ('{shown}')"
        );
    }
    // SAFETY: The table's size says that this many functions follow its head.
    Ok(unsafe { slice::from_raw_parts(table.add(1).cast(), LAST_SLOT + 1) })
}
