//! Matches and replaces regular expressions, which are in RE2's syntax.

use std::borrow::Cow;

use regex::bytes::{Match, Regex};
use weir_core::{Bool, Bytes, Result, error, try_grow, try_reserved};
use weir_graph::{Fact, Node};
use weir_op::shape::{like_first_input, require_scalars};
use weir_op::{Kernel, Op};

use crate::each::{each, map};

pub const OPS: &[Op] = &[
    Op::new("StaticRegexFullMatch", like_first_input, static_match),
    Op::new("StaticRegexReplace", like_first_input, static_replace),
    Op::new("RegexFullMatch", with_scalars, full_match),
    Op::new("RegexReplace", with_scalars, replace).stopping_gradients(),
];

fn with_scalars(node: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    require_scalars(&inputs[1..])?;
    like_first_input(node, inputs)
}

fn static_match(node: &Node) -> Result<Kernel> {
    each(matcher(&node.attr::<Bytes>("pattern")?)?)
}

fn full_match(_: &Node) -> Result<Kernel> {
    Ok(Kernel::new(|context, inputs| {
        inputs[1].with_rank::<0>()?;
        map(context, &inputs[0], matcher(inputs[1].item::<Bytes>()?)?)
    }))
}

fn static_replace(node: &Node) -> Result<Kernel> {
    let (pattern, rewrite) = (node.attr::<Bytes>("pattern")?, node.attr::<Bytes>("rewrite")?);
    each(replacer(&pattern, &rewrite, node.attr("replace_global")?)?)
}

fn replace(node: &Node) -> Result<Kernel> {
    let replaces_all = node.attr("replace_global")?;
    Ok(Kernel::new(move |context, inputs| {
        let ([], []) = (inputs[1].with_rank()?, inputs[2].with_rank()?);
        let (pattern, rewrite) = (inputs[1].item::<Bytes>()?, inputs[2].item::<Bytes>()?);
        map(context, &inputs[0], replacer(pattern, rewrite, replaces_all)?)
    }))
}

fn matcher(pattern: &[u8]) -> Result<impl Fn(&Bytes) -> Result<Bool> + use<>> {
    // Alone first, or an unbalanced pattern could pair up with the brackets around it.
    compile(pattern, ["", ""])?;
    let regex = compile(pattern, [r"\A(?:", r")\z"])?;
    Ok(move |string: &Bytes| Ok(regex.is_match(string).into()))
}

fn replacer(
    pattern: &[u8],
    rewrite: &[u8],
    replaces_all: bool,
) -> Result<impl Fn(&Bytes) -> Result<Bytes> + use<>> {
    let regex = compile(pattern, ["", ""])?;
    let template = template(rewrite, regex.captures_len());
    let most = if replaces_all { usize::MAX } else { 1 };
    // Finding groups is several times slower than finding matches.
    let needs_groups = template.as_ref().is_some_and(|template| template.contains(&b'$'));
    Ok(move |string: &Bytes| {
        let Some(template) = &template else { return Ok(string.clone()) };
        let (mut result, mut copied) = (try_reserved(string.len())?, 0);
        // An empty match inside a character does not count.
        let is_inside = |at: usize| string.get(at).is_some_and(|byte| byte & 0xc0 == 0x80);
        let counts = |found: &Match| !(found.is_empty() && is_inside(found.start()));
        let mut skip = |found: Match, result: &mut Vec<u8>| {
            result.extend(&string[std::mem::replace(&mut copied, found.end())..found.start()]);
        };
        if needs_groups {
            for groups in
                regex.captures_iter(string).filter(|groups| counts(&groups.get_match())).take(most)
            {
                skip(groups.get_match(), &mut result);
                // Any few bytes of the template may stand for the whole match.
                try_grow(
                    &mut result,
                    template.len().saturating_mul(groups.get_match().len() / 4 + 2),
                )?;
                groups.expand(template, &mut result);
            }
        } else {
            for found in regex.find_iter(string).filter(counts).take(most) {
                skip(found, &mut result);
                try_grow(&mut result, template.len())?;
                result.extend(template);
            }
        }
        result.extend(&string[copied..]);
        Ok(result.into())
    })
}

/// `rewrite` with `\1` spelled `${1}`. Nothing is replaced if it names a group that is not there.
fn template(rewrite: &[u8], groups: usize) -> Option<Vec<u8>> {
    let (mut template, mut bytes) = (Vec::new(), rewrite.iter());
    while let Some(&byte) = bytes.next() {
        match (byte, if byte == b'\\' { bytes.next() } else { None }) {
            (b'\\', Some(&digit @ b'0'..=b'9')) if usize::from(digit - b'0') < groups => {
                template.extend([b'$', b'{', digit, b'}']);
            }
            (b'\\', Some(b'\\')) => template.push(b'\\'),
            (b'\\', Some(b'0'..=b'9')) => return None,
            (b'\\', _) => break,
            (b'$', _) => template.extend(b"$$"),
            _ => template.push(byte),
        }
    }
    Some(template)
}

fn compile(pattern: &[u8], [before, after]: [&str; 2]) -> Result<Regex> {
    let invalid = |cause: &str| {
        let cause = cause.lines().last().unwrap_or_default().trim_start_matches("error: ");
        error!(InvalidArgument, "invalid pattern '{}': {cause}", String::from_utf8_lossy(pattern))
    };
    let text = str::from_utf8(pattern).map_err(|_| invalid("it is not UTF-8"))?;
    Regex::new(&format!("{before}{}{after}", translate(text))).map_err(|e| invalid(&e.to_string()))
}

/// Respells an RE2 pattern for the regex crate. There `\w` and its kin are not limited to ASCII,
/// classes nest and have operators, and a stray brace is an error.
fn translate(pattern: &str) -> String {
    let (mut result, mut rest, mut in_class) = (String::new(), pattern, false);
    while let Some(first) = rest.chars().next() {
        let through = |end: &str| rest.find(end).map(|at| at + end.len());
        let (len, spelling): (usize, Cow<str>) = match first {
            '\\' => escape(rest),
            '[' if !in_class => {
                in_class = true;
                let len = 1 + usize::from(rest[1..].starts_with('^'));
                let len = len + usize::from(rest[len..].starts_with(']'));
                (len, rest[..len].replace(']', r"\]").into())
            }
            '[' if rest.starts_with("[:") && through(":]").is_some() => {
                let len = through(":]").unwrap_or(1);
                (len, rest[..len].into())
            }
            ']' if in_class => {
                in_class = false;
                (1, "]".into())
            }
            '[' | '&' | '~' if in_class => (1, literal(first)),
            '-' if in_class && result.ends_with('-') => (1, literal(first)),
            '{' if !starts_repetition(rest) => (1, literal(first)),
            _ => (first.len_utf8(), rest[..first.len_utf8()].into()),
        };
        result.push_str(&spelling);
        rest = &rest[len..];
    }
    result
}

/// The length and the new spelling of the escape that `text` starts with.
fn escape(text: &str) -> (usize, Cow<'_, str>) {
    let Some(letter) = text[1..].chars().next() else { return (1, text.into()) };
    let short = |spelling: &'static str| (2, spelling.into());
    match letter {
        'd' => short("[0-9]"),
        'D' => short("[^0-9]"),
        'w' => short("[[:word:]]"),
        'W' => short("[^[:word:]]"),
        's' => short(r"[\t\n\f\r ]"),
        'S' => short(r"[^\t\n\f\r ]"),
        'b' => short(r"(?-u:\b)"),
        'B' => short(r"(?-u:\B)"),
        'C' => short("(?s-u:.)"),
        'Q' => {
            let quoted = text[2..].split(r"\E").next().unwrap_or_default();
            (text.len().min(quoted.len() + 4), regex::escape(quoted).into())
        }
        'p' | 'P' | 'x' if text[2..].starts_with('{') => {
            let len = text.find('}').map_or(text.len(), |at| at + 1);
            (len, text[..len].replace("p{^", "P{").into())
        }
        '0'..='7' => {
            let digits = text[1..].bytes().take(3).take_while(|byte| matches!(byte, b'0'..=b'7'));
            let len = 1 + digits.count();
            let code = u32::from_str_radix(&text[1..len], 8).ok().and_then(char::from_u32);
            // A lone digit would be a back reference, which is refused.
            (len, code.filter(|_| len > 2 || letter == '0').map_or(text[..len].into(), literal))
        }
        _ if letter.is_ascii_punctuation() => (2, literal(letter)),
        _ => (1 + letter.len_utf8(), text[..1 + letter.len_utf8()].into()),
    }
}

fn literal<'a>(character: char) -> Cow<'a, str> {
    format!(r"\x{{{:x}}}", u32::from(character)).into()
}

/// Whether `text` starts with `{2}`, `{2,}` or `{2,5}`.
fn starts_repetition(text: &str) -> bool {
    let is_number = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    text[1..].split_once('}').is_some_and(|(counts, _)| {
        let (least, most) = counts.split_once(',').unwrap_or((counts, ""));
        !least.is_empty() && is_number(least) && is_number(most)
    })
}
