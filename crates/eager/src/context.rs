//! The devices, functions and settings that operations run with.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::{Mutex, RwLock};
use weir_core::{DeviceName, Result, Tensor, bail, ensure, error};
use weir_op::compiler::Compiler;
use weir_op::{Device, Registry, Task};
use weir_proto::FunctionGraphs;
use weir_runtime::SessionOptions;

use crate::custom::Custom;
use crate::device::{Cpu, FirstCpu};
use crate::executor::Job;
use crate::functions::Functions;
use crate::handle::{Content, Place};
use crate::steps::Steps;
use crate::threads::Threads;
use crate::{Cluster, Executor, Handle, Location, Policy, Symbol};

const MAX_CPUS: usize = 1 << 12;

#[derive(Clone, Debug, Default)]
pub struct ContextOptions {
    pub session: SessionOptions,
    /// Whether the executor that threads start with is asynchronous.
    pub is_async: bool,
    pub policy: Policy,
}

/// Many threads may use one context at once.
pub struct Context {
    pub(crate) registry: &'static Registry,
    pub(crate) optimizes: bool,
    pub(crate) compiler: Option<Arc<dyn Compiler>>,
    pub(crate) task: Task,
    /// The first of `cpus`, where an operation runs if nothing says otherwise.
    first_cpu: FirstCpu,
    /// Whether the resources of its devices end with it.
    owns_resources: bool,
    pub(crate) cpus: RwLock<Vec<Arc<Cpu>>>,
    pub(crate) customs: RwLock<Vec<Arc<Custom>>>,
    pub(crate) cluster: RwLock<Option<Arc<dyn Cluster>>>,
    /// Spares the lock in a context that has never had a cluster.
    pub(crate) has_joined: AtomicBool,
    pub(crate) functions: RwLock<Functions>,
    executor: Arc<Executor>,
    policy: Policy,
    threads: Threads,
    pub(crate) steps: Steps,
    /// The devices of the parts of packed handles. A list's position numbers its composite device.
    pub(crate) composites: Mutex<Vec<Vec<DeviceName>>>,
    pub(crate) places_softly: AtomicBool,
    pub(crate) logs_placement: AtomicBool,
    pub(crate) collects_graphs: AtomicBool,
    /// Of the functions that were called since the last export.
    pub(crate) graphs: Mutex<Vec<FunctionGraphs>>,
}

impl Context {
    pub fn new(registry: &'static Registry, options: &ContextOptions) -> Arc<Self> {
        Self::within(options.session.task(Arc::default), true, registry, options)
    }

    /// A context on the devices of `task`, whose resources it owns or shares with others.
    pub fn within(
        mut task: Task,
        owns_resources: bool,
        registry: &'static Registry,
        options: &ContextOptions,
    ) -> Arc<Self> {
        task.has_many_plans = false;
        let cpus: Vec<_> = task.devices().into_iter().map(Cpu::new).collect();
        Arc::new(Self {
            registry,
            optimizes: options.session.optimize,
            compiler: options.session.compiler.clone(),
            task,
            first_cpu: FirstCpu::new(cpus[0].clone()),
            owns_resources,
            cpus: RwLock::new(cpus),
            customs: RwLock::default(),
            cluster: RwLock::default(),
            has_joined: AtomicBool::default(),
            functions: RwLock::default(),
            executor: match options.is_async {
                true => Executor::asynchronous(0),
                false => Executor::synchronous(),
            },
            policy: options.policy,
            threads: Threads::default(),
            steps: Steps::default(),
            composites: Mutex::default(),
            places_softly: options.session.places_softly.into(),
            logs_placement: options.session.logs_placement.into(),
            collects_graphs: AtomicBool::default(),
            graphs: Mutex::default(),
        })
    }

    /// Ends the context's threads and frees its state. Ops that wait for a partner are cancelled.
    /// What handles hold lives on, and what remains of the context goes with its last operation.
    pub fn close(&self) {
        self.task.end();
        self.finish_queued();
        // A custom device may hold handles, which hold the context.
        let customs = std::mem::take(&mut *self.customs.write());
        customs.into_iter().for_each(|custom| custom.device.close());
        self.executor.close();
        let cluster = self.cluster.write().take();
        cluster.into_iter().for_each(|cluster| cluster.close());
        self.task.set_link(None);
        for cpu in self.all_cpus() {
            cpu.close();
            if self.owns_resources {
                cpu.device.resources.clear();
            }
        }
        self.task.resources.clear();
    }

    #[inline]
    pub(crate) fn first_cpu(&self) -> &Cpu {
        self.first_cpu.get()
    }

    /// Gives its CPUs the job, replica and task of `name`. What they hold stays.
    pub fn become_task(&self, name: &DeviceName) {
        self.finish_queued();
        let mut cpus = self.cpus.write();
        if !cpus.iter().all(|cpu| cpu.device.name.has_task_of(name)) {
            *cpus = cpus.iter().map(|cpu| cpu.moved_to(name)).collect();
            self.task.replace_devices(cpus.iter().map(|cpu| cpu.device.clone()).collect());
            self.first_cpu.set(cpus[0].clone());
        }
    }

    /// Its own, and then those of the other tasks.
    pub fn devices(&self) -> Vec<Arc<Device>> {
        let remote = self.cluster().map(|cluster| cluster.devices()).unwrap_or_default();
        self.task.devices().into_iter().chain(remote.iter().map(|it| it.device.clone())).collect()
    }

    pub fn registry(&self) -> &'static Registry {
        self.registry
    }

    pub fn task(&self) -> &Task {
        &self.task
    }

    /// Adds `count` CPUs named by `prefix`, such as `/job:localhost/replica:0/task:0`. The first CPU
    /// may be among them, and no other that exists.
    pub fn add_cpus(&self, count: usize, prefix: &str) -> Result<()> {
        ensure!(count <= MAX_CPUS, "a context cannot have {count} CPUs, only {MAX_CPUS}");
        let prefix = if prefix.is_empty() {
            self.first_cpu().device.name.clone()
        } else {
            prefix.parse()?
        };
        let name =
            |index| DeviceName { kind: Some("CPU".into()), index: Some(index), ..prefix.clone() };
        let names =
            (0..count as u32).map(name).filter(|name| *name != self.first_cpu().location.name);
        let mut cpus = self.cpus.write();
        for name in names.clone() {
            ensure!(cpus.iter().all(|cpu| cpu.location.name != name), "{name} exists already");
        }
        for device in names.map(|name| Device::new(name, Arc::default())) {
            self.task.add_device(device.clone());
            cpus.push(Cpu::new(device));
        }
        Ok(())
    }

    pub(crate) fn all_cpus(&self) -> Vec<Arc<Cpu>> {
        self.cpus.read().clone()
    }

    pub(crate) fn find_cpu(&self, name: &DeviceName) -> Option<Arc<Cpu>> {
        self.cpus.read().iter().find(|cpu| cpu.suits(name)).cloned()
    }

    /// The first CPU, in this task or another, that `device` names.
    pub fn locate(&self, device: &str) -> Result<Arc<Location>> {
        let is_definite = |name: &DeviceName| name.index.is_some() || device.is_empty();
        let found = device.parse().ok().filter(is_definite).and_then(|name| {
            self.find_cpu(&name).map(|cpu| cpu.location.clone()).or_else(|| self.find_remote(&name))
        });
        found.ok_or_else(|| error!(InvalidArgument, "{device} unknown device. {}", self.describe()))
    }

    /// That of the custom device, or else of the first CPU, that `device` names.
    pub fn full_device_name(&self, device: &str) -> Result<String> {
        Ok(match self.find_custom(device) {
            Some(custom) => custom.location.name.to_string(),
            None => self.locate(device)?.name.to_string(),
        })
    }

    /// A sentence for errors, which lists the devices.
    pub(crate) fn describe(&self) -> String {
        let names: Vec<_> = self.devices().iter().map(|device| device.name.to_string()).collect();
        format!("All available devices: [{}]", names.join(", "))
    }

    /// A handle to `tensor` on the CPU of this name.
    pub fn handle_on(&self, device: &str, tensor: Tensor) -> Result<Arc<Handle>> {
        let location = self.locate(device)?;
        ensure!(!location.is_remote(), "{device} is in another task, which lacks this memory");
        Ok(Handle::ready(tensor, Place::at(&location)))
    }

    /// The same value on another device. The CPUs of one task share their memory.
    pub fn copy(self: &Arc<Self>, handle: &Arc<Handle>, device: &str) -> Result<Arc<Handle>> {
        match (handle.content(), self.find_custom(device)) {
            (Content::Symbol(_), _) => return Err(Symbol::misuse()),
            (_, Some(target)) => return target.device.copy_to(self, handle),
            (Content::Custom(source), None) => {
                let target = self.locate(device)?;
                if !target.is_remote() {
                    return source.copy_to_cpu(handle, &target.name.to_string());
                }
                return self.copy(&handle.on_cpu()?, device);
            }
            (Content::Packed(_), None) => {
                bail!(InvalidArgument, "a packed handle cannot be copied")
            }
            (Content::Local(_) | Content::Remote(_), None) => {}
        }
        self.copy_to(handle, &self.locate(device)?)
    }

    /// Like [`Self::copy`], for a handle that is local or remote.
    pub(crate) fn copy_to(
        self: &Arc<Self>,
        handle: &Arc<Handle>,
        target: &Arc<Location>,
    ) -> Result<Arc<Handle>> {
        let place = Place { home: Some(handle.home().clone()), ..Place::at(target) };
        if let Some(cluster) = self.cluster().filter(|_| target.is_remote()) {
            let copy = cluster.copy(self, handle, target)?;
            return Ok(Handle::remote_at(copy, handle.dtype(), place));
        }
        let copy = Handle::pending(handle.dtype(), place);
        let (source, compiler, target) = (handle.clone(), self.compiler.clone(), target.clone());
        let work = Box::new(move || {
            let tensor = source.on_cpu()?.tensor()?;
            Ok([match compiler {
                Some(compiler) => compiler.moved(tensor, &target.name)?,
                None => tensor,
            }]
            .into())
        });
        self.executor().submit(Job { work, outputs: [copy.clone()].into_iter().collect() })?;
        Ok(copy)
    }

    /// Whether no setting has a say in how an op runs on the first CPU.
    #[inline]
    pub(crate) fn has_defaults(&self) -> bool {
        let is_watched = self.logs_placement.load(Ordering::Relaxed);
        let is_watched = is_watched || self.has_joined.load(Ordering::Relaxed);
        !is_watched && self.policy() == Policy::Silent && self.async_executor().is_none()
    }

    /// This thread's.
    pub fn executor(&self) -> Arc<Executor> {
        self.threads.mine(|mine| mine.executor.upgrade()).unwrap_or_else(|| self.executor.clone())
    }

    /// This thread's executor, if it is asynchronous.
    #[inline]
    pub(crate) fn async_executor(&self) -> Option<Arc<Executor>> {
        match self.threads.mine(|mine| mine.executor.upgrade()) {
            Some(chosen) => Some(chosen).filter(|executor| executor.is_async()),
            None => self.executor.is_async().then(|| self.executor.clone()),
        }
    }

    /// For this thread, and for as long as something else keeps `executor` alive.
    pub fn set_executor(&self, executor: &Arc<Executor>) {
        self.threads.choose(|mine| mine.executor = Arc::downgrade(executor));
    }

    /// This thread's.
    #[inline]
    pub fn policy(&self) -> Policy {
        self.threads.mine(|mine| mine.policy).unwrap_or(self.policy)
    }

    /// For this thread.
    pub fn set_policy(&self, policy: Policy) {
        self.threads.choose(|mine| mine.policy = Some(policy));
    }

    /// Whether an op that asks for a device that we lack runs on a CPU.
    pub fn set_soft_placement(&self, is_soft: bool) {
        if self.places_softly.swap(is_soft, Ordering::Relaxed) && !is_soft {
            self.forget_kernels(|prepared| !prepared.functions.is_empty());
        }
    }

    pub fn set_placement_logging(&self, logs: bool) {
        self.logs_placement.store(logs, Ordering::Relaxed);
    }

    /// Waits for the executors of all threads and for other tasks, clears their errors, and gives the first.
    pub fn synchronize(&self) -> Result<()> {
        let results = self.executors().into_iter().map(|executor| {
            let result = executor.wait();
            executor.clear_error();
            result
        });
        let mut results: Vec<_> = results.collect();
        results.extend(self.cluster().map(|cluster| cluster.synchronize()));
        results.into_iter().collect()
    }

    /// Forgets the kernels, so seeded random ops start over.
    pub fn clear_caches(&self) {
        self.finish_queued();
        self.all_cpus().iter().for_each(|cpu| cpu.clear_caches());
    }

    /// An error stays for the next operation to report.
    fn finish_queued(&self) {
        self.executors().iter().for_each(|executor| _ = executor.wait_for_jobs());
    }

    fn executors(&self) -> Vec<Arc<Executor>> {
        [self.executor.clone()].into_iter().chain(self.threads.executors()).collect()
    }
}
