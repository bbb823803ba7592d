//! Names of devices, whole or in part.

use std::fmt;
use std::str::FromStr;

use crate::{Error, error};

/// As in `/job:localhost/replica:0/task:0/device:CPU:0`. A part that is left out matches any.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct DeviceName {
    pub job: Option<String>,
    pub replica: Option<u32>,
    pub task: Option<u32>,
    pub kind: Option<String>,
    pub index: Option<u32>,
}

impl DeviceName {
    /// A CPU of a process that is in no cluster.
    pub fn local_cpu(index: u32) -> Self {
        let (job, kind) = (Some("localhost".into()), Some("CPU".into()));
        Self { job, replica: Some(0), task: Some(0), kind, index: Some(index) }
    }

    /// Whether `device` has every part that this name gives.
    pub fn matches(&self, device: &Self) -> bool {
        fn fits<T: PartialEq>(wanted: &Option<T>, given: &Option<T>) -> bool {
            wanted.is_none() || wanted == given
        }
        fits(&self.job, &device.job)
            && fits(&self.replica, &device.replica)
            && fits(&self.task, &device.task)
            && fits(&self.kind, &device.kind)
            && fits(&self.index, &device.index)
    }

    /// The job, replica and task alone.
    pub fn task_name(&self) -> Self {
        Self { kind: None, index: None, ..self.clone() }
    }

    pub fn has_task_of(&self, other: &Self) -> bool {
        (&self.job, self.replica, self.task) == (&other.job, other.replica, other.task)
    }

    /// This name, with the parts that it lacks taken from `other`.
    pub fn or(&self, other: &Self) -> Self {
        Self {
            job: self.job.clone().or_else(|| other.job.clone()),
            replica: self.replica.or(other.replica),
            task: self.task.or(other.task),
            kind: self.kind.clone().or_else(|| other.kind.clone()),
            index: self.index.or(other.index),
        }
    }

    fn read_part(&mut self, part: &str) -> Option<()> {
        let word = |text: &str| Some(text.to_owned()).filter(|text| text != "*");
        let number =
            |text: &str| if text == "*" { Some(None) } else { text.parse().ok().map(Some) };
        match part.split(':').collect::<Vec<_>>()[..] {
            [""] => {}
            ["job", job] => self.job = word(job),
            ["replica", replica] => self.replica = number(replica)?,
            ["task", task] => self.task = number(task)?,
            ["device", kind] => self.kind = word(kind),
            ["device", kind, index] => (self.kind, self.index) = (word(kind), number(index)?),
            [kind @ ("cpu" | "gpu" | "CPU" | "GPU"), index] => {
                (self.kind, self.index) = (Some(kind.to_uppercase()), number(index)?);
            }
            _ => return None,
        }
        Some(())
    }
}

impl FromStr for DeviceName {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let mut name = Self::default();
        let read = text.split('/').try_for_each(|part| name.read_part(part));
        read.map(|()| name).ok_or_else(|| error!(InvalidArgument, "Malformed device name '{text}'"))
    }
}

impl fmt::Display for DeviceName {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.job.iter().try_for_each(|job| write!(formatter, "/job:{job}"))?;
        self.replica.iter().try_for_each(|replica| write!(formatter, "/replica:{replica}"))?;
        self.task.iter().try_for_each(|task| write!(formatter, "/task:{task}"))?;
        let index = self.index.map_or("*".into(), |index| index.to_string());
        self.kind.iter().try_for_each(|kind| write!(formatter, "/device:{kind}:{index}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn partial_names_match_by_the_parts_that_they_give() {
        let device = DeviceName::local_cpu(1);
        assert_eq!(device.to_string(), "/job:localhost/replica:0/task:0/device:CPU:1");
        let matches = |text: &str| text.parse::<DeviceName>().unwrap().matches(&device);
        assert!(
            ["", "/cpu:1", "/device:CPU:*", "/task:0", &device.to_string()].map(matches)
                == [true; 5]
        );
        assert!(["/cpu:0", "/gpu:1", "/job:ps", "/device:TPU"].map(matches) == [false; 4]);
        assert!("/cpu:x".parse::<DeviceName>().is_err() && "cpu".parse::<DeviceName>().is_err());
    }
}
