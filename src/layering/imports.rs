//! Reads from the source which file imports which. Test code is left out.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use quote::ToTokens;
use syn::{Item, UseTree, Visibility};

/// For each module, the modules that define what it uses. Names are like `agent::prune`, and the root's is empty.
pub type Imports = BTreeMap<String, BTreeSet<String>>;

/// What one file says. Paths are kept as they are written.
#[derive(Default)]
struct Module {
    defined: BTreeSet<String>,
    /// Each name that a `use` brings in, with its path.
    used: BTreeMap<String, String>,
    /// The modules that `use module::*` names.
    globs: Vec<String>,
    /// The paths that its own code depends on. A re-export is not among them.
    mentioned: Vec<String>,
}

struct Crate(BTreeMap<String, Module>);

pub fn of_product() -> Imports {
    let mut product = Crate(BTreeMap::new());
    product.read("");
    let imports_of = |(name, module): (&String, &Module)| {
        let homes = module.mentioned.iter().filter_map(|path| product.home_of(name, path));
        (name.clone(), homes.filter(|home| home != name).collect())
    };
    product.0.iter().map(imports_of).collect()
}

fn join(parent: &str, child: &str) -> String {
    if parent.is_empty() { child.to_owned() } else { format!("{parent}::{child}") }
}

fn source_of(module: &str) -> String {
    let stem = Path::new(env!("CARGO_MANIFEST_DIR")).join("src").join(module.replace("::", "/"));
    let candidates = [stem.with_extension("rs"), stem.join("mod.rs"), stem.join("main.rs")];
    candidates.iter().find_map(|file| std::fs::read_to_string(file).ok()).unwrap()
}

impl Module {
    fn add_use(&mut self, prefix: &str, tree: &UseTree) {
        match tree {
            UseTree::Path(step) => self.add_use(&join(prefix, &step.ident.to_string()), &step.tree),
            UseTree::Group(group) => group.items.iter().for_each(|item| self.add_use(prefix, item)),
            UseTree::Glob(_) => self.globs.push(prefix.to_owned()),
            UseTree::Name(name) if name.ident == "self" => {
                self.used.insert(prefix.rsplit("::").next().unwrap().to_owned(), prefix.to_owned());
            }
            UseTree::Name(name) => {
                self.used.insert(name.ident.to_string(), join(prefix, &name.ident.to_string()));
            }
            UseTree::Rename(name) => {
                self.used.insert(name.rename.to_string(), join(prefix, &name.ident.to_string()));
            }
        }
    }
}

impl Crate {
    fn read(&mut self, name: &str) {
        let path_pattern = regex::Regex::new(r"\w+( :: \w+)+").unwrap();
        let mut module = Module::default();
        for item in syn::parse_file(&source_of(name)).unwrap().items {
            // Matching on tokens also finds the paths inside macro calls, which syn does not parse.
            let tokens = item.to_token_stream().to_string();
            match &item {
                _ if tokens.starts_with("# [cfg (test)]") => {}
                Item::Mod(child) if child.content.is_none() => self.read(&join(name, &child.ident.to_string())),
                Item::Use(declaration) => {
                    let mut brought_in = Module::default();
                    brought_in.add_use("", &declaration.tree);
                    if matches!(declaration.vis, Visibility::Inherited) {
                        module.mentioned.extend(brought_in.used.values().cloned());
                    }
                    module.used.extend(brought_in.used);
                    module.globs.extend(brought_in.globs);
                }
                _ => {
                    module.defined.extend(names_defined_by(&item, &tokens));
                    module.mentioned.extend(path_pattern.find_iter(&tokens).map(|path| path.as_str().replace(' ', "")));
                }
            }
        }
        self.0.insert(name.to_owned(), module);
    }

    /// The module that defines the item at a path. It is `None` for a path that ends at a module, or leaves the crate.
    fn home_of(&self, current: &str, path: &str) -> Option<String> {
        let (first, rest) = path.split_once("::").unwrap_or((path, ""));
        let module = &self.0[current];
        let child = join(current, first);
        match first {
            "" => None,
            "crate" => self.home_of("", rest),
            "self" => self.home_of(current, rest),
            "super" => self.home_of(current.rsplit_once("::").map_or("", |(parent, _)| parent), rest),
            _ if self.0.contains_key(&child) && !rest.is_empty() => self.home_of(&child, rest),
            _ if module.defined.contains(first) => Some(current.to_owned()),
            _ => match module.used.get(first) {
                // A name that is also a crate's, as in `use name::name`, would lead back to itself.
                Some(target) if target.split("::").next() == Some(first) && !self.0.contains_key(&child) => None,
                Some(target) if rest.is_empty() => self.home_of(current, target),
                Some(target) => self.home_of(current, &join(target, rest)),
                None => self.home_through_glob(current, first),
            },
        }
    }

    fn home_through_glob(&self, current: &str, item: &str) -> Option<String> {
        let mut children = self.0[current].globs.iter().map(|child| join(current, child));
        children.find(|child| self.0.get(child).is_some_and(|module| module.defined.contains(item)))
    }
}

/// A custom resource's type is defined by an attribute of its spec.
fn names_defined_by(item: &Item, tokens: &str) -> Vec<String> {
    let name = match item {
        Item::Const(item) => &item.ident,
        Item::Enum(item) => &item.ident,
        Item::Fn(item) => &item.sig.ident,
        Item::Static(item) => &item.ident,
        Item::Struct(item) => &item.ident,
        Item::Trait(item) => &item.ident,
        Item::Type(item) => &item.ident,
        _ => return Vec::new(),
    };
    let kind = tokens.split_once("kube (kind = \"").and_then(|(_, rest)| rest.split('"').next());
    [name.to_string()].into_iter().chain(kind.map(str::to_owned)).collect()
}
