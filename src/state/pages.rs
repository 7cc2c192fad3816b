//! A list stored as a tree of pieces. Changing an item rewrites its page and the indexes above it, and no more.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::pieces::{Damage, NewPieces, PieceFolder};
use crate::plan::Digest;
use crate::sys::map_in_parallel;

/// A page that outgrows this is split. Smaller pages would make a load open more files.
const PAGE_BYTES: usize = 64 << 10;
/// How many pieces an index names at most, and the run file too for one list.
const MOST_CHILDREN: usize = 32;
/// Parsing this many pieces repays starting threads.
const MANY_PIECES: usize = 3;
/// No tree that fits on a disk is deeper. The limit keeps a forged one from overflowing the stack.
const MOST_LEVELS: usize = 12;

/// A piece as it is on disk.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Piece<T> {
    /// Consecutive items, and the position of the first in the whole list.
    Page {
        first: usize,
        items: Vec<T>,
    },
    Index(Vec<Digest>),
}

/// A piece in memory.
struct Node<T> {
    digest: Digest,
    /// The positions of the items in it, or below it.
    range: Range<usize>,
    content: Content<T>,
}

enum Content<T> {
    Items(Vec<T>),
    Children(Nodes<T>),
}

type Nodes<T> = Vec<Arc<Node<T>>>;

/// The top level of a tree, which the run file names.
#[derive(Clone)]
pub(super) struct Pages<T>(Nodes<T>);

impl<T> Default for Pages<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T: Clone + Serialize + DeserializeOwned + Send + Sync> Pages<T> {
    /// Reads the tree below `top`. What `self` shares with it is not read again.
    pub fn read(&self, top: &[Digest], folder: &PieceFolder) -> Result<Self, Damage> {
        let known = self.nodes().into_iter().map(|node| (node.digest, node)).collect();
        TreeReader { folder, known }.read_all(top, 0, MOST_LEVELS).map(Self)
    }

    /// The tree that holds `items`, which differ from those in `self` at the `changed` positions and in number.
    pub fn rewrite(&self, items: &[T], changed: &BTreeSet<usize>, new_pieces: &mut NewPieces) -> Self {
        let mut writer = TreeWriter { items, changed, new_pieces };
        let mut top = writer.rewrite_all(&self.0, 0..items.len());
        while top.len() > MOST_CHILDREN {
            top = writer.write_indexes(&top);
        }
        Self(top)
    }

    /// How many items the tree holds.
    pub fn len(&self) -> usize {
        self.0.last().map_or(0, |node| node.range.end)
    }

    pub fn top(&self) -> Vec<Digest> {
        self.0.iter().map(|node| node.digest).collect()
    }

    /// Every piece of the tree.
    pub fn digests(&self) -> Vec<Digest> {
        self.nodes().iter().map(|node| node.digest).collect()
    }

    pub fn items(&self) -> Vec<T> {
        let mut all = Vec::with_capacity(self.len());
        for node in self.nodes() {
            if let Content::Items(items) = &node.content {
                all.extend_from_slice(items);
            }
        }
        all
    }

    /// Every node, with the pages in the order of their items.
    fn nodes(&self) -> Vec<&Arc<Node<T>>> {
        let mut found = Vec::new();
        let mut waiting: Vec<_> = self.0.iter().rev().collect();
        while let Some(node) = waiting.pop() {
            if let Content::Children(children) = &node.content {
                waiting.extend(children.iter().rev());
            }
            found.push(node);
        }
        found
    }
}

struct TreeReader<'a, T> {
    folder: &'a PieceFolder,
    known: HashMap<Digest, &'a Arc<Node<T>>>,
}

impl<T: DeserializeOwned + Send + Sync> TreeReader<'_, T> {
    /// Reads neighbouring pieces, whose items must begin at `start` and follow on from each other.
    fn read_all(&self, digests: &[Digest], start: usize, levels_left: usize) -> Result<Nodes<T>, Damage> {
        if let Some(&surplus) = digests.get(MOST_CHILDREN) {
            return Err(self.folder.damaged(surplus, "it has too many neighbours"));
        }
        let unknown = Vec::from_iter(digests.iter().filter(|digest| !self.known.contains_key(digest)));
        // A thread of a pool takes up other jobs while it waits, and those may want a lock that our caller holds.
        let is_heavy = unknown.len() >= MANY_PIECES && rayon::current_thread_index().is_none();
        let mut pieces = map_in_parallel(&unknown, is_heavy, |&&digest| self.folder.read(digest)).into_iter();
        let mut nodes = Vec::new();
        let mut next = start;
        for &digest in digests {
            let node = match self.known.get(&digest) {
                Some(node) => Arc::clone(node),
                None => {
                    let piece = pieces.next().expect("each unknown piece was read")?;
                    Arc::new(self.node_of(digest, piece, next, levels_left)?)
                }
            };
            if node.range.start != next || node.range.is_empty() {
                return Err(self.folder.damaged(digest, "it does not belong at its place in the run"));
            }
            next = node.range.end;
            nodes.push(node);
        }
        Ok(nodes)
    }

    fn node_of(&self, digest: Digest, piece: Piece<T>, start: usize, levels_left: usize) -> Result<Node<T>, Damage> {
        match piece {
            Piece::Page { first, items } => {
                let range = first..first.saturating_add(items.len());
                Ok(Node { digest, range, content: Content::Items(items) })
            }
            Piece::Index(_) if levels_left == 0 => Err(self.folder.damaged(digest, "it lies too deep")),
            Piece::Index(digests) => {
                let children = self.read_all(&digests, start, levels_left - 1)?;
                let end = children.last().map_or(start, |last| last.range.end);
                Ok(Node { digest, range: start..end, content: Content::Children(children) })
            }
        }
    }
}

struct TreeWriter<'a, T> {
    items: &'a [T],
    changed: &'a BTreeSet<usize>,
    new_pieces: &'a mut NewPieces,
}

impl<T: Clone + Serialize> TreeWriter<'_, T> {
    /// The nodes that take the place of the neighbours `old`, and hold the items in `whole`.
    fn rewrite_all(&mut self, old: &[Arc<Node<T>>], whole: Range<usize>) -> Nodes<T> {
        if old.is_empty() {
            return self.write_pages(whole);
        }
        let mut nodes = Vec::new();
        for (index, node) in old.iter().enumerate() {
            // The last node takes the items that were appended. If the list has shrunk, a node may keep none.
            let is_last = index + 1 == old.len();
            let end = if is_last { whole.end } else { node.range.end.min(whole.end) };
            if node.range.start < end {
                nodes.extend(self.rewrite(node, node.range.start..end));
            }
        }
        nodes
    }

    fn rewrite(&mut self, node: &Arc<Node<T>>, range: Range<usize>) -> Nodes<T> {
        let has_changes = self.changed.range(range.clone()).next().is_some();
        if range == node.range && !has_changes {
            return vec![Arc::clone(node)];
        }
        match &node.content {
            Content::Items(_) => self.write_pages(range),
            Content::Children(children) => {
                let children = self.rewrite_all(children, range);
                self.write_indexes(&children)
            }
        }
    }

    /// Shares the items evenly among pages, so that each page has room for its items to grow.
    fn write_pages(&mut self, range: Range<usize>) -> Nodes<T> {
        let texts: Vec<_> = self.items[range.clone()].iter().map(raw_json).collect();
        let total_bytes: usize = texts.iter().map(|text| text.get().len()).sum();
        let bytes_each = total_bytes / total_bytes.div_ceil(PAGE_BYTES).max(1);

        let mut pages = Vec::new();
        let mut page = Vec::new();
        let mut page_bytes = 0;
        for (position, text) in range.clone().zip(texts) {
            page_bytes += text.get().len();
            page.push(text);
            let end = position + 1;
            if page_bytes >= bytes_each || end == range.end {
                pages.push(self.write_page(end - page.len(), std::mem::take(&mut page)));
                page_bytes = 0;
            }
        }
        pages
    }

    fn write_page(&mut self, first: usize, texts: Vec<Box<RawValue>>) -> Arc<Node<T>> {
        let range = first..first + texts.len();
        let digest = self.new_pieces.add(&Piece::Page { first, items: texts });
        let content = Content::Items(self.items[range.clone()].to_vec());
        Arc::new(Node { digest, range, content })
    }

    /// Shares the nodes, of which there is at least one, evenly among as few indexes as can name them.
    fn write_indexes(&mut self, nodes: &[Arc<Node<T>>]) -> Nodes<T> {
        let index_count = nodes.len().div_ceil(MOST_CHILDREN);
        let mut indexes = Vec::new();
        for children in nodes.chunks(nodes.len().div_ceil(index_count)) {
            let digests = children.iter().map(|child| child.digest).collect();
            let digest = self.new_pieces.add(&Piece::<T>::Index(digests));
            let range = children[0].range.start..children[children.len() - 1].range.end;
            indexes.push(Arc::new(Node { digest, range, content: Content::Children(children.to_vec()) }));
        }
        indexes
    }
}

/// A value's JSON, in a form that can be put inside other JSON without being serialized again.
pub(super) fn raw_json(value: &impl Serialize) -> Box<RawValue> {
    serde_json::value::to_raw_value(value).expect("our types have string keys and cannot fail to serialize")
}
