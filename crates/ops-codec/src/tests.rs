//! Damages sound files in many ways. The recorded cases check what sound ones give.

use weir_core::{Arena, Code, DType, Result, Tensor};
use weir_io::media;
use weir_op::Context;

use crate::bounds::caught;
use crate::{gif, jpeg, png, webp};

type Decode = fn(&Context, &[u8]) -> Result<Tensor>;

const JPEG: Decode = |context, file| {
    let window = Tensor::new(&[4], &[1, 2, 5, 6])?;
    caught(|| jpeg::decode(context, file, None, &jpeg::Options::default(), Some(&window)))
};
const PNG: Decode = |context, file| png::decode(context, file, Some(1), true);
const GIF: Decode = |context, file| gif::decode(context, file, None, true);
const WEBP: Decode = |context, file| webp::decode(context, file, None, DType::U8, true);

const DOT: &[u8] = b"GIF89a\x01\0\x01\0\x80\0\0abcdef,\0\0\0\0\x01\0\x01\0\0\x02\x02\x44\x01\0;";

fn stored(name: &str) -> Vec<u8> {
    std::fs::read(format!("../../tools/cases/images/{name}")).unwrap()
}

#[test]
fn damage_gives_an_image_or_an_error() {
    let picture = media::png(&Tensor::zeros(DType::U8, &[3, 2, 3]).unwrap(), None).unwrap();
    let files = [
        (JPEG, stored("restarts.jpg")),
        (JPEG, stored("arithmetic.jpg")),
        (JPEG, stored("cmyk.jpg")),
        (PNG, picture.to_vec()),
        (GIF, DOT.to_vec()),
        (WEBP, stored("lossy_alpha.webp")),
        (WEBP, stored("lossless.webp")),
        (WEBP, stored("animated.webp")),
    ];
    let mut arena = Arena::default();
    let context = Context::detached(&mut arena);
    for (decode, file) in files {
        decode(&context, &file).unwrap();
        for at in 0..file.len() {
            let changed = |bits: u8| [&file[..at], &[file[at] ^ bits], &file[at + 1..]].concat();
            for damaged in [file[..at].to_vec(), changed(0x01), changed(0x12)] {
                if let Err(error) = decode(&context, &damaged) {
                    assert_eq!(error.code(), Code::InvalidArgument, "{error}");
                }
            }
        }
    }
}
