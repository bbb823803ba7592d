//! SavedModels, which are outlined, loaded and called.

use std::path::Path;
use std::{env, fs};

use weir::{Outline, Parameter};
use weir_core::{Bytes, Result, Tensor};
use weir_fuzz::{describe, tally};

use super::{Damage, MESSAGE, TEXT, in_repository, stored, untrusted};

fn copy_folder(from: &Path, to: &Path) {
    fs::create_dir(to).unwrap();
    for path in from.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        let copy = to.join(path.file_name().unwrap());
        if path.is_dir() { copy_folder(&path, &copy) } else { _ = fs::copy(path, copy).unwrap() }
    }
}

fn zeros_for((position, input): (usize, &Parameter)) -> Result<(usize, Tensor)> {
    let sizes = input.shape.dims().unwrap_or_default().iter().take(4);
    let dims = Vec::from_iter(sizes.map(|size| size.unwrap_or(2).min(16)));
    Ok((position, Tensor::zeros(input.dtype, &dims)?))
}

fn load_and_call(folder: &Path) -> Result<()> {
    _ = Outline::all(folder);
    let model = weir::load_model(folder, None, &untrusted())?;
    for signature in model.signatures() {
        let call = model.call(Some(&signature.key))?;
        let given = signature.inputs.iter().enumerate().map(zeros_for);
        let arguments = call.arguments(given.collect::<Result<Vec<_>>>()?)?;
        _ = call.obstacles();
        _ = call.run(&arguments, &Vec::from_iter(0..signature.outputs.len()));
    }
    Ok(())
}

fn fuzz(rounds: u64, models: &[&str], file: &str, damage: Damage) {
    weir_fuzz::run(rounds, || {
        let prepare = |&name: &&str| {
            let (source, folder) = (format!("fixtures/models/{name}"), env::temp_dir().join(name));
            copy_folder(&in_repository(&source), &folder);
            (folder, stored(&format!("{source}/{file}")))
        };
        let models: Vec<(_, Bytes)> = models.iter().map(prepare).collect();
        move |fuzzer| {
            let (folder, intact) = fuzzer.pick(&models);
            describe(folder.file_name().unwrap().display());
            fs::write(folder.join(file), damage(fuzzer, intact)).unwrap();
            tally(load_and_call(folder).is_ok());
        }
    });
}

#[test]
fn damaged_saved_models() {
    let models = ["keyed", "legacy", "linear", "sharded", "stateless", "vocabulary"];
    // Much of a file is never read, so one change would mostly be lost.
    fuzz(50, &models, "saved_model.pb", |fuzzer, file| {
        (0..=fuzzer.below(3)).fold(file.clone(), |file, _| MESSAGE(fuzzer, &file))
    });
}

#[test]
fn damaged_saved_models_in_text() {
    fuzz(25, &["legacy_text"], "saved_model.pbtxt", TEXT);
}
