//! The parts of a URI.

/// `scheme://host`, and the path that follows it.
pub fn split(uri: &[u8]) -> (&[u8], &[u8]) {
    let host = uri.windows(3).position(|part| part == b"://").map_or(0, |colon| colon + 3);
    let path = uri[host..].iter().position(|&byte| byte == b'/');
    uri.split_at(path.map_or(uri.len(), |slash| host + slash))
}

/// The path of `uri`, without `.`, `..` and needless slashes.
pub fn cleaned_path(uri: &[u8]) -> Vec<u8> {
    let mut parts = Vec::new();
    for part in split(uri).1.split(|&byte| byte == b'/') {
        match part {
            b"" | b"." => {}
            b".." => _ = parts.pop(),
            _ => parts.push(part),
        }
    }
    [b"/", &parts.join(&b'/')[..]].concat()
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_the_cleaned_path_is_kept() {
        let cases =
            [("s://", "/"), ("s://host", "/"), ("s://h/a//b/../c/", "/a/c"), ("s:///../a", "/a")];
        for (uri, path) in cases {
            assert_eq!(super::cleaned_path(uri.as_bytes()), path.as_bytes(), "{uri}");
        }
    }
}
