//! The description of one op or function call: its inputs, attributes and device.

use std::borrow::Cow;
use std::ffi::{CStr, CString};
use std::sync::{Arc, OnceLock};

use weir_core::{DeviceName, Error, Result, bail, ensure, error};
use weir_graph::signature::{Arg, ArgType, catalog};
use weir_graph::{Attr, Attrs, FunctionRef, Signature};
use weir_kernels::fork::Shield;

use crate::attrs::{GivenAttrs, check_described, check_nesting, implied_attrs};
use crate::device::Location;
use crate::placement::Placement;
use crate::{Cancellation, Context, Handle, Handles};

/// Only executing it needs a [`Shield`].
#[derive(Clone)]
pub struct Operation {
    pub(crate) context: Arc<Context>,
    /// An op's is borrowed from the catalog, and a function's is shared.
    pub(crate) signature: Cow<'static, Arc<Signature>>,
    terminated_name: OnceLock<CString>,
    pub(crate) request: Request,
    pub(crate) inputs: Handles,
    pub(crate) attrs: GivenAttrs,
    /// The argument that the next input is for. `None` once inputs no longer imply attributes.
    pub(crate) next_arg: Option<usize>,
    pub(crate) cancellation: Option<Arc<Cancellation>>,
    /// The first mistake of a step that has no status to report it.
    pub(crate) mistake: Option<Error>,
}

/// The device that an operation asks for.
#[derive(Clone)]
pub(crate) enum Request {
    Any,
    Placed(Placement),
    /// Part of a name, or the name of something other than a CPU.
    Named(Arc<Location>),
}

impl Context {
    /// That of the op or function of this name.
    #[inline]
    pub fn signature(&self, name: &str) -> Result<Cow<'static, Arc<Signature>>> {
        catalog::find_again(name).map_or_else(|| self.look_up(name), |op| Ok(Cow::Borrowed(op)))
    }

    fn look_up(&self, name: &str) -> Result<Cow<'static, Arc<Signature>>> {
        let _shield = Shield::enter();
        let function = || self.function(name).ok().map(|found| found.signature().clone());
        let found = catalog::find(name).map(Cow::Borrowed).or_else(|| function().map(Cow::Owned));
        found.ok_or_else(|| match weir_graph::package_of(name) {
            Some(package) => error!(NotFound, "'{name}' is an op of {package}, which Weir lacks"),
            None => error!(
                NotFound,
                "'{name}' is neither a type of a primitive operation nor a function"
            ),
        })
    }
}

impl Operation {
    #[inline]
    pub fn new(context: Arc<Context>, name: &str) -> Result<Self> {
        let signature = context.signature(name)?;
        Ok(Self {
            next_arg: matches!(signature, Cow::Borrowed(_)).then_some(0),
            context,
            signature,
            terminated_name: OnceLock::new(),
            request: Request::Any,
            inputs: Handles::new(),
            attrs: GivenAttrs::default(),
            cancellation: None,
            mistake: None,
        })
    }

    /// Makes it a new operation of the same context, which asks for `device`.
    #[inline]
    pub fn reset(&mut self, name: &str, device: &str) -> Result<()> {
        self.inputs.clear();
        // Either text may be this operation's own, so what holds it is replaced last.
        let renamed = self.is_function() || name != self.name();
        let signature = renamed.then(|| self.context.signature(name)).transpose()?;
        self.set_device(device)?;
        if let Some(signature) = signature {
            self.signature = signature;
            self.terminated_name.take();
        }
        self.attrs.clear();
        self.next_arg = (!self.is_function()).then_some(0);
        (self.cancellation, self.mistake) = (None, None);
        Ok(())
    }

    #[inline]
    pub fn context(&self) -> &Arc<Context> {
        &self.context
    }

    #[inline]
    pub fn name(&self) -> &str {
        &self.signature.name
    }

    pub fn terminated_name(&self) -> &CStr {
        self.terminated_name.get_or_init(|| CString::new(self.name()).unwrap_or_default())
    }

    pub fn signature(&self) -> &Arc<Signature> {
        &self.signature
    }

    #[inline]
    pub(crate) fn is_function(&self) -> bool {
        matches!(self.signature, Cow::Owned(_))
    }

    /// Whether it only calls a function, by name or through an op.
    pub(crate) fn is_call(&self) -> bool {
        self.is_function() || self.name().ends_with("PartitionedCall")
    }

    /// Asks for a device by all or part of its name. An empty one leaves the choice open.
    #[inline]
    pub fn set_device(&mut self, device: &str) -> Result<()> {
        if device.is_empty() {
            self.request = Request::Any;
        } else if self.context.first_cpu().location.text().to_bytes() == device.as_bytes() {
            self.request = Request::Placed(Placement::FirstCpu);
        } else if self.device().to_bytes() != device.as_bytes() {
            self.request = self.request_for(device)?;
        }
        Ok(())
    }

    fn request_for(&self, device: &str) -> Result<Request> {
        let _shield = Shield::enter();
        let cpus = self.context.cpus.read();
        if let Some(cpu) =
            cpus.iter().find(|cpu| cpu.location.text().to_bytes() == device.as_bytes())
        {
            return Ok(Request::Placed(Placement::Cpu(cpu.clone())));
        }
        match device.parse() {
            Ok(name) if name == DeviceName::default() => Ok(Request::Any),
            Ok(name) => Ok(Request::Named(Arc::new(Location::new(name)))),
            Err(_) => bail!(
                InvalidArgument,
                "Malformed device specification '{device}' for {}",
                self.name()
            ),
        }
    }

    /// The device that it asks for or, once it has run on a CPU, that CPU.
    #[inline]
    pub fn device(&self) -> &CStr {
        self.requested().map_or(c"", Location::text)
    }

    pub(crate) fn requested_name(&self) -> Option<&DeviceName> {
        self.requested().map(|location| &location.name)
    }

    #[inline]
    fn requested(&self) -> Option<&Location> {
        match &self.request {
            Request::Any => None,
            Request::Placed(placement) => Some(&placement.of(&self.context).location),
            Request::Named(location) => Some(location),
        }
    }

    /// Adds one tensor, which gives its argument's type attribute. After one tensor of a list has
    /// been added this way, inputs imply nothing more.
    #[inline]
    pub fn add_input(&mut self, input: Arc<Handle>) {
        let arg = self.next_arg.and_then(|index| self.signature.inputs.get(index));
        let arg = arg.filter(|arg| !arg.is_list());
        self.next_arg = self.next_arg.filter(|_| arg.is_some()).map(|index| index + 1);
        if let Some(Arg { dtype: ArgType::Attr(name), .. }) = arg {
            self.attrs.offer_type(&self.signature, name, input.dtype());
        }
        self.inputs.push(input);
    }

    /// Adds the tensors of a list, which give its length and type attributes.
    pub fn add_input_list(&mut self, inputs: &[Arc<Handle>]) -> Result<()> {
        if let Some(index) = self.next_arg {
            let (signature, op) = (&**self.signature, &self.signature.name);
            let Some(arg) = signature.inputs.get(index) else {
                bail!(InvalidArgument, "{op} has only {index} arguments");
            };
            ensure!(arg.is_list(), "argument '{}' of {op} is not a list", arg.name);
            for (name, attr) in implied_attrs(arg, inputs).into_iter().flatten() {
                self.attrs.offer(signature, name, attr);
            }
            self.next_arg = Some(index + 1);
        }
        self.inputs.extend(inputs.iter().cloned());
        Ok(())
    }

    pub fn inputs(&self) -> &[Arc<Handle>] {
        &self.inputs
    }

    /// Lets the inputs go, as running does.
    pub fn give_up_inputs(&mut self) {
        self.inputs.clear();
        self.next_arg = None;
    }

    /// An attribute keeps the first value that it is given, by this or by an input.
    #[inline]
    pub fn set_attr(&mut self, name: &str, attr: Attr) {
        self.attrs.offer(&self.signature, name, attr);
    }

    /// Sets those of `attrs` that it lacks.
    pub fn add_attrs(&mut self, attrs: &Attrs) {
        attrs.iter().for_each(|(name, attr)| self.set_attr(name, attr.clone()));
    }

    /// Those that were set or implied, without the defaults.
    pub fn attrs(&self) -> Attrs {
        self.attrs.named(&self.signature)
    }

    pub fn attrs_with_defaults(&self) -> Attrs {
        let mut attrs = self.attrs();
        for spec in &self.signature.attrs {
            if let (None, Some(default)) = (attrs.find(&spec.name), &spec.default) {
                attrs.set(&spec.name, default.clone());
            }
        }
        attrs
    }

    /// The [`Attr::kind`] that an attribute takes, and whether it takes a list.
    pub fn attr_kind(&self, name: &str) -> Result<(&str, bool)> {
        match self.signature.attr(name) {
            Some(spec) => Ok((&spec.kind, spec.is_list)),
            None if self.is_function() && ["config_proto", "executor_type"].contains(&name) => {
                Ok(("string", false))
            }
            None => bail!(InvalidArgument, "Attribute '{name}' does not exist for {}", self.name()),
        }
    }

    /// What it calls, as the value of another operation's attribute.
    pub fn as_function(&self) -> Result<Attr> {
        let attr =
            Attr::Function(Arc::new(FunctionRef { name: self.name().into(), attrs: self.attrs() }));
        check_nesting(&attr).map(|()| attr)
    }

    /// How many tensors the argument `name` among `args` stands for.
    pub fn arg_len(&self, args: &[Arg], name: &str) -> Result<usize> {
        let Some(arg) = args.iter().find(|arg| arg.name == name) else {
            bail!(InvalidArgument, "{} has no argument '{name}' on that side", self.name());
        };
        let attrs = self.attrs_with_defaults();
        arg.len(&attrs)
            .or_else(|cause| check_described(arg, &self.signature, &attrs).and(Err(cause)))
    }

    pub fn cancellation(&self) -> Option<&Arc<Cancellation>> {
        self.cancellation.as_ref()
    }

    pub fn set_cancellation(&mut self, cancellation: Option<Arc<Cancellation>>) {
        self.cancellation = cancellation;
    }

    /// Gives the first mistake that [`Self::fail`] was told.
    #[inline]
    pub fn check_description(&self) -> Result<()> {
        self.mistake.clone().map_or(Ok(()), Err)
    }

    /// Makes executing fail, with the first such mistake.
    pub fn fail(&mut self, mistake: Error) {
        self.mistake.get_or_insert(mistake);
    }
}
