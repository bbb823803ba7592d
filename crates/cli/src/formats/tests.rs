//! Damaged files of the formats whose readers we wrote.

use weir::Parameter;
use weir_core::{Bytes, DType, PartialShape, Result, Tensor};
use weir_fuzz::tally;

use super::{Contents, csv, json, numpy, text};

/// Makes tensors of all that was read, as a run would.
fn converted(contents: Result<Contents>, dtype: DType) -> Result<()> {
    match contents? {
        Contents::One(array) => array.into_tensor(dtype).map(drop),
        Contents::Keyed(all) => {
            all.into_iter().try_for_each(|it| it.1.into_tensor(dtype).map(drop))
        }
    }
}

#[test]
fn damaged_numpy_files() {
    weir_fuzz::run(500, || {
        let tensors = [
            Tensor::new(&[2, 3], &[1f32, 2., 3., 4., 5., 6.]),
            Tensor::new(&[2], &["four", "eight by"].map(Bytes::from)),
            Tensor::new(&[0, 2], &[0i64; 0]),
        ];
        let named = |tensor: Tensor| (tensor.dtype().to_string(), tensor);
        let tensors = tensors.map(|tensor| named(tensor.unwrap()));
        let archive = numpy::write_archive(&tensors).unwrap();
        move |fuzzer| {
            if fuzzer.below(4) == 0 {
                return tally(numpy::read_archive(&fuzzer.nudge(&archive)).is_ok());
            }
            let file = numpy::write_array(&fuzzer.pick(&tensors).1).unwrap();
            let (start, rest) = file.split_at(10);
            let (header, elements) = rest.split_at(start[8].into());
            let (old, new) =
                *fuzzer.pick(&[("False", "True"), ("<", ">"), ("|S8", ">U2"), ("f4", "c8")]);
            let header = String::from_utf8_lossy(header).replace(old, new);
            let header = fuzzer.damage_text(header.as_bytes());
            let file =
                [&start[..8], &(header.len() as u16).to_le_bytes(), &header, elements].concat();
            let file = if fuzzer.below(4) == 0 { fuzzer.damage(&file) } else { file.into() };
            tally(numpy::read_array(&file).is_ok());
        }
    });
}

#[cfg(target_os = "linux")]
#[test]
fn strings_that_outgrow_the_memory_are_refused() {
    use weir_core::Code;

    weir_fuzz::confine(|| {
        let mut strings = vec![Bytes::new(); 4096];
        strings[0] = vec![b'x'; 1 << 20].into();
        let written = numpy::write_array(&Tensor::new(&[4096], &strings).unwrap());
        assert_eq!(written.unwrap_err().code(), Code::ResourceExhausted);

        // Each byte becomes a string of 32.
        let mut file = numpy::write_array(&Tensor::zeros(DType::U8, &[40 << 20]).unwrap()).unwrap();
        let kind = file.iter().position(|&byte| byte == b'<').unwrap() + 1;
        file[kind] = b'S';
        assert_eq!(numpy::read_array(&file).unwrap_err().code(), Code::ResourceExhausted);
    });
}

#[test]
fn damaged_tables_and_json_files() {
    let tables = ["Title\nx,y\n1,2.5\n\"3\",4e1\n", "x;y\r\n1,5;2\r\n3;-4\r\n", "1\t2\n3\t4"];
    let lists = ["[[1, 2], [3, 4.5]]", r#"{"instances": [{"x": [1, true]}, {"x": [2, "NaN"]}]}"#];
    weir_fuzz::run(500, || {
        move |fuzzer| {
            let dtype = *fuzzer.pick(&[DType::F32, DType::F16, DType::I32, DType::String]);
            let sizes = *fuzzer.pick(&[&[-1][..], &[-1, 1], &[-1, 2], &[-1, -1, 2], &[-1, 0]]);
            let input = |&key: &&str| Parameter {
                key: key.into(),
                name: key.into(),
                dtype,
                shape: PartialShape::from_signed(sizes.iter().copied()).unwrap(),
                default: None,
            };
            let inputs = Vec::from_iter(["x", "y"][..=fuzzer.below(2)].iter().map(input));
            let is_table = fuzzer.below(2) == 0;
            let intact = fuzzer.pick(if is_table { &tables[..] } else { &lists });
            let file = fuzzer.damage_text(intact.as_bytes());
            let read =
                |text: &str| if is_table { csv::read(text, &inputs) } else { json::read(text) };
            tally(converted(text(&file).and_then(|text| read(&text)), dtype).is_ok());
        }
    });
}
