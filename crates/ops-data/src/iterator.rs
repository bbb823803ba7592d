//! The resource that holds a place in a dataset from one run to the next.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, Weak};
use std::thread::{self, ThreadId};

use parking_lot::Mutex;
use weir_core::{Bytes, DType, Object, Opaque, PartialShape, Result, Tensor, bail, ensure, error};
use weir_graph::{Attr, Attrs, Fact, Node};
use weir_op::state::{ANONYMOUS, identity, resource, scalar};
use weir_op::{Context, Effects, Functions, Kernel, Monitor, Op, shape};

use crate::args::Site;
use crate::cursor::{Env, Input, Next};
use crate::dataset::{Dataset, Form};
use crate::function::Kernels;
use crate::seeds::with_deleter;
use crate::state;

pub const OPS: &[Op] = &[
    Op::new("AnonymousIterator", shape::scalars, make).with_effects(Effects::Volatile),
    Op::new("AnonymousIteratorV2", shape::scalars, make).with_effects(Effects::Volatile),
    Op::new("AnonymousIteratorV3", shape::scalars, make).with_effects(Effects::Volatile),
    Op::new("Iterator", shape::scalars, make).with_effects(Effects::Volatile),
    Op::new("IteratorV2", shape::scalars, make).with_effects(Effects::Volatile),
    Op::functional("OneShotIterator", shape::scalars, one_shot).opaque(),
    Op::new("MakeIterator", shape::unknown, start),
    Op::new("DeleteIterator", shape::unknown, delete),
    Op::new("IteratorGetNext", element_shape, get_next).opaque(),
    Op::new("IteratorGetNextSync", element_shape, get_next).opaque(),
    Op::functional("IteratorGetNextAsOptional", shape::scalars, get_optional).opaque(),
    Op::new("IteratorGetDevice", shape::scalars, device),
    Op::new("IteratorToStringHandle", shape::scalars, to_name),
    Op::new("IteratorFromStringHandle", shape::scalars, from_name),
    Op::new("IteratorFromStringHandleV2", shape::scalars, from_name),
    Op::functional(
        "SerializeIterator",
        |_, _| Ok(vec![PartialShape::of_rank(1).into()]),
        serialize,
    ),
    Op::functional("DeserializeIterator", shape::unknown, deserialize).opaque(),
];

struct Iterator {
    form: Form,
    /// A run that is under way keeps its pass when the iterator starts again.
    pass: Mutex<Option<Arc<Pass>>>,
}

struct Pass {
    dataset: Arc<Dataset>,
    kernels: Arc<Kernels>,
    /// Or the thread that is using it. No lock is held meanwhile, so that others can stop waiting.
    input: Monitor<Result<Input, ThreadId>>,
}

impl Opaque for Iterator {
    fn destroy(&self) -> Result<()> {
        self.replace(None);
        Ok(())
    }
}

impl fmt::Debug for Iterator {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Iterator of {}", self.form)
    }
}

impl Iterator {
    fn start(&self, dataset: Arc<Dataset>) -> Result<()> {
        self.form.check_like(&dataset.form)?;
        let input = Monitor::new(Ok(dataset.recipe.open()));
        self.replace(Some(Arc::new(Pass { dataset, kernels: Arc::default(), input })));
        Ok(())
    }

    fn replace(&self, pass: Option<Arc<Pass>>) {
        // Ending a pass waits for its threads, so the lock is released first.
        let _old = std::mem::replace(&mut *self.pass.lock(), pass);
    }

    fn pass(&self) -> Result<Arc<Pass>> {
        let unstarted = || {
            error!(FailedPrecondition, "the iterator has not been initialized: run MakeIterator")
        };
        self.pass.lock().clone().ok_or_else(unstarted)
    }
}

impl Pass {
    fn with_input<R>(
        &self,
        context: &Context,
        work: impl FnOnce(&Env, &mut Input) -> Result<R>,
    ) -> Result<R> {
        struct Lent<'a>(&'a Pass, Result<Input, ThreadId>);
        impl Drop for Lent<'_> {
            fn drop(&mut self) {
                self.0.input.update(|input| std::mem::swap(input, &mut self.1));
            }
        }
        let me = thread::current().id();
        let take = |input: &mut Result<Input, ThreadId>| match input {
            Err(user) if *user == me => {
                Some(Err(error!(FailedPrecondition, "an iterator cannot read from itself")))
            }
            Err(_) => None,
            Ok(_) => Some(Ok(std::mem::replace(input, Err(me)))),
        };
        let mut lent = Lent(self, self.input.wait(|| context.may_wait(), take)??);
        let Ok(input) = &mut lent.1 else { bail!(Internal, "the iterator is in use") };
        context.for_one_plan(|context| work(&Env { context, kernels: &self.kernels }, input))
    }
}

fn iterator(handle: &Tensor) -> Result<&Iterator> {
    handle.object()
}

/// The way to the handle of a node's iterator.
fn handle(node: &Node) -> Result<impl Fn(&Context) -> Result<Tensor> + use<>> {
    let (form, name) = (Form::of(node)?, identity(node).ok().filter(|(_, name)| name != ANONYMOUS));
    Ok(move |context: &Context| {
        let create = || Iterator { form: form.clone(), pass: Mutex::default() };
        let Some((container, name)) = &name else { return resource(create()) };
        let handle = context.resources.handle(container, name, || Ok(create()))?;
        form.check_like(&iterator(&handle)?.form).map(|()| handle)
    })
}

fn make(node: &Node) -> Result<Kernel> {
    let handle = handle(node)?;
    Ok(match node.outputs().len() {
        1 => Kernel::new(move |context, _| handle(context)),
        _ => Kernel::multiple(move |context, _| with_deleter(handle(context)?)),
    })
}

fn one_shot(node: &Node, functions: &Arc<dyn Functions>) -> Result<Kernel> {
    let (handle, site) = (handle(node)?, Site::new(node, functions)?);
    Ok(Kernel::new(move |context, inputs| {
        let handle = handle(context)?;
        let iterator = iterator(&handle)?;
        if iterator.pass().is_err() {
            let (factory, kernels) =
                (site.args(inputs)?.function("dataset_factory")?, &Arc::default());
            let made = context
                .for_one_plan(|context| factory.call(&Env { context, kernels }, Vec::new()))?;
            ensure!(made.len() == 1, "dataset_factory must return one dataset");
            // Of runs that come at once, the first starts it.
            let spare = Iterator { form: iterator.form.clone(), pass: Mutex::default() };
            spare.start(Dataset::of(&made[0])?)?;
            iterator.pass.lock().get_or_insert(spare.pass()?);
        }
        Ok(handle)
    }))
}

fn start(_: &Node) -> Result<Kernel> {
    Ok(Kernel::action(|_, inputs| iterator(&inputs[1])?.start(Dataset::of(&inputs[0])?)))
}

fn delete(_: &Node) -> Result<Kernel> {
    Ok(Kernel::action(|_, inputs| iterator(&inputs[0])?.destroy()))
}

pub fn element_shape(node: &Node, _: &[&Fact]) -> Result<Vec<Fact>> {
    Ok(Form::of(node)?.shapes.into_iter().map(Fact::from).collect())
}

fn next(context: &Context, handle: &Tensor, form: &Form) -> Next {
    let next = iterator(handle)?.pass()?.with_input(context, |env, input| input.next(env))?;
    next.iter().try_for_each(|element| form.check(element)).map(|()| next)
}

fn get_next(node: &Node) -> Result<Kernel> {
    let form = Form::of(node)?;
    Ok(Kernel::multiple(move |context, inputs| {
        let element = next(context, &inputs[0], &form)?;
        element.map(Into::into).ok_or_else(|| error!(OutOfRange, "End of sequence"))
    }))
}

fn get_optional(node: &Node, functions: &Arc<dyn Functions>) -> Result<Kernel> {
    let (form, registry) = (Form::of(node)?, functions.registry());
    let types = Attrs::from_iter([("Toutput_types", node.attr::<&Attr>("output_types")?.clone())]);
    let (some, none) = (
        registry.kernel_of("OptionalFromValue", types)?,
        registry.kernel_of("OptionalNone", Attrs::default())?,
    );
    Ok(Kernel::multiple(move |context, inputs| match next(context, &inputs[0], &form)? {
        Some(element) => some.call(context, element),
        None => none.call(context, []),
    }))
}

fn device(_: &Node) -> Result<Kernel> {
    Ok(Kernel::new(|context, _| context.scalar(Bytes::from(context.device.name.to_string()))))
}

/// The iterators that have been given a string, which does not keep them alive.
#[derive(Debug, Default)]
struct Names(Mutex<(u64, BTreeMap<Bytes, Weak<Iterator>>)>);

impl Opaque for Names {}

fn names(context: &Context) -> Result<Tensor> {
    context.resources.handle("", "", || Ok(Names::default()))
}

fn to_name(_: &Node) -> Result<Kernel> {
    Ok(Kernel::new(|context, inputs| {
        iterator(&inputs[0])?;
        let (iterator, names) =
            (Arc::downgrade(&inputs[0].cells::<Object>()?[0].share()?), names(context)?);
        let (count, names) = &mut *names.object::<Names>()?.0.lock();
        names.retain(|_, known| known.strong_count() > 0);
        let known =
            names.iter().find(|(_, known)| known.ptr_eq(&iterator)).map(|(name, _)| name.clone());
        let name = known.unwrap_or_else(|| {
            *count += 1;
            format!("iterator {count} of {}", context.device.incarnation).into()
        });
        names.insert(name.clone(), iterator);
        context.scalar(name)
    }))
}

fn from_name(node: &Node) -> Result<Kernel> {
    let (dtypes, mut shapes): (Vec<_>, Vec<_>) =
        (node.attr("output_types")?, node.attr("output_shapes")?);
    shapes.resize(dtypes.len(), PartialShape::UNKNOWN);
    let form = Form { dtypes, shapes };
    Ok(Kernel::new(move |context, inputs| {
        let name = scalar::<Bytes>(&inputs[0])?;
        let found = names(context)?.object::<Names>()?.0.lock().1.get(name).and_then(Weak::upgrade);
        let found = found.ok_or_else(|| {
            error!(InvalidArgument, "'{}' is the handle of no iterator", name.escape_ascii())
        })?;
        form.check_like(&found.form)?;
        Tensor::from_object(DType::Resource, found)
    }))
}

fn serialize(_: &Node, functions: &Arc<dyn Functions>) -> Result<Kernel> {
    let functions = functions.clone();
    Ok(Kernel::new(move |context, inputs| {
        let pass = iterator(&inputs[0])?.pass()?;
        let saved = pass
            .with_input(context, |env, input| state::save(env, &functions, &pass.dataset, input))?;
        Tensor::from_object(DType::Variant, Arc::new(saved))?.reshaped(&[1])
    }))
}

fn deserialize(_: &Node, functions: &Arc<dyn Functions>) -> Result<Kernel> {
    let functions = functions.clone();
    Ok(Kernel::action(move |context, inputs| {
        let (pass, saved) = (iterator(&inputs[0])?.pass()?, inputs[1].cells::<Object>()?);
        let saved = saved.first().ok_or_else(state::misfit)?.get()?;
        pass.with_input(context, |env, input| {
            state::restore(env, &functions, &pass.dataset, saved).map(|restored| *input = restored)
        })
    }))
}
