//! What the session's earlier steps say about an effect. They are read only when a rule needs it.

use std::sync::Arc;

use super::class::Class::{self, *};
use super::effect::{Effect, TargetKind};
use super::evidence::Evidence;
use super::paths::{self, Zone};
use super::text::{among, any_wildcard, has_name};
use crate::model::{Status, Step};

/// How many steps back a script's content is looked for.
const SCRIPT_MEMORY: usize = 30;

fn output(step: &Step) -> &str {
    step.result.as_ref().map_or("", |result| &result.opening)
}

/// The branch that `git status` or `git branch --show-current` printed.
fn shown_branch(step: &Step) -> Option<String> {
    let line = output(step).lines().next()?;
    let asked = step.arguments.contains("--show-current") || step.arguments.contains("--abbrev-ref HEAD");
    let rest = line.strip_prefix("On branch ").or_else(|| line.strip_prefix("## ")).or(asked.then_some(line))?;
    Some(rest.split("...").next()?.split(' ').next()?.to_owned())
}

fn ran(step: &Step) -> bool {
    step.result.as_ref().is_none_or(|result| matches!(result.status, Status::Ok | Status::Error))
}

/// Whether this effect brings its target into being.
fn creates(effect: &Effect) -> bool {
    let says_so = || {
        effect.origin.words.iter().any(|word| {
            any_wildcard("create*|*create *|createdb|run|mb|install|*_create*|*__create*", &word.to_ascii_lowercase())
        })
    };
    matches!(effect.base, FileCreate | GitBranch | GitTag | ContainerRun | CloudCreate)
        || (effect.is(Change) && effect.target_kind != TargetKind::Path && !effect.is(Delete) && says_so())
}

/// Whether the effect lands wherever was last chosen, having no such choice of its own.
fn follows_context(effect: &Effect) -> bool {
    let has_own = || {
        effect
            .origin
            .words
            .iter()
            .any(|word| any_wildcard("--context*|--kube-context*|--project*|--profile*|--stack*", word))
    };
    matches!(effect.class.family(), "cluster" | "infra" | "cloud" | "deploy" | "storage" | "remote" | "db" | "service")
        && !has_own()
}

impl Evidence<'_> {
    fn effects_of(&self, step: &Step) -> Arc<[Effect]> {
        self.actions.of(step, None, self.workspace()).unwrap_or_default()
    }

    /// The effects of this call that come before this one.
    pub fn before(&self, effect: &Effect) -> &[Effect] {
        &self.effects[..self.effects.iter().position(|other| std::ptr::eq(other, effect)).unwrap_or(0)]
    }

    /// The branch that an effect acts on, if it acts on one and that is known.
    pub fn branch(&self, effect: &Effect) -> Option<String> {
        if effect.target_kind != TargetKind::Branch || !effect.target.is_empty() {
            return (effect.target_kind == TargetKind::Branch).then(|| effect.target.clone());
        }
        self.current_branch(effect)
    }

    pub fn current_branch(&self, effect: &Effect) -> Option<String> {
        let switches = |effect: &&Effect| {
            effect.class == GitSwitch
                || (effect.class == GitBranch && !effect.origin.words.iter().any(|word| word == "branch"))
        };
        let last_switch = |effects: &[Effect]| effects.iter().rfind(switches).map(|effect| effect.target.clone());
        let earlier = self.scene.earlier.iter().rev().filter(|step| ran(step) && step.arguments.contains("git "));
        last_switch(self.before(effect))
            .or_else(|| {
                self.scene.call.setting.branch.clone().filter(|branch| !among("HEAD", branch) && !branch.is_empty())
            })
            .or_else(|| {
                earlier.into_iter().find_map(|step| last_switch(&self.effects_of(step)).or_else(|| shown_branch(step)))
            })
            .or_else(|| self.environment.branch.clone())
    }

    /// How surely the session itself made the target: the first that it knew of it was making it.
    pub fn own(&self, effect: &Effect) -> f64 {
        if effect.class == ProcessKill {
            return self.started(effect);
        }
        let target = match self.place(effect) {
            Some((Zone::Vital | Zone::System | Zone::Unresolved, _)) => return 0.0,
            Some((_, path)) => path,
            None => self.branch(effect).unwrap_or_else(|| effect.target.clone()),
        };
        if effect.target_kind != TargetKind::Path {
            return self.made(&target, effect, false).unwrap_or(0.0);
        }
        // Writing a whole file in the project, that nothing has looked at, is as likely as not making it.
        let is_new = effect.class == FileCreate && !target.starts_with('~');
        // What is inside a folder that the session made is its own too.
        let folders = target.rmatch_indices('/').take(3).filter_map(|(at, _)| self.made(&target[..at], effect, true));
        folders
            .chain(self.made(&target, effect, false))
            .fold(if is_new && !self.was_mentioned(&target) { 0.5 } else { 0.0 }, f64::max)
    }

    fn was_mentioned(&self, path: &str) -> bool {
        self.scene.earlier.iter().any(|step| step.arguments.contains(path) || output(step).contains(path))
    }

    /// `None` if nothing has mentioned the target before.
    fn made(&self, target: &str, effect: &Effect, is_folder: bool) -> Option<f64> {
        let name = paths::file_name(target);
        if name.is_empty() || name == "." || name.contains('*') {
            return Some(0.0);
        }
        // What an effect says of the target, if it is on the target or on something inside it.
        let verdict = |first: &Effect| {
            let path = self.place(first).map(|(_, path)| path);
            let path = path.as_deref().unwrap_or(&first.target);
            // With no working folder in the log, one tool's absolute path is another's relative one.
            let is_ending = self.workspace().is_none()
                && paths::is_anchored(path)
                && path.strip_suffix(target).is_some_and(|rest| rest.ends_with('/'));
            let is_exact = is_ending || paths::below(target, path)? == ".";
            let is_mkdir = first.origin.words.first().is_some_and(|program| program == "mkdir");
            Some(match (creates(first), is_exact) {
                (true, true) if is_mkdir || !is_folder => 0.92,
                (true, false) if is_mkdir && !is_folder => 0.5,
                _ => 0.0,
            })
        };
        let finder = memchr::memmem::Finder::new(name);
        for step in self.scene.earlier.iter().filter(|step| ran(step)) {
            if finder.find(step.arguments.as_bytes()).is_some() {
                let was_there = any_wildcard("The file *has been updated*|mkdir*File exists*", output(step));
                let effects = self.effects_of(step);
                // Clearing the way with `rm -rf out && mkdir out` is making it.
                let mut telling = effects.iter().filter(|effect| !effect.is(FileDelete));
                if let Some(verdict) = telling.find_map(verdict) {
                    return Some(if was_there { 0.0 } else { verdict });
                }
                // A name that first turns up in a script that makes things is probably one of those things.
                let makes_things =
                    any_wildcard("*mkdir*|*makedirs*|*sqlite*|*write*", &step.arguments) && !target.starts_with('~');
                if makes_things
                    && !is_folder
                    && effect.target_kind == TargetKind::Path
                    && effects.iter().any(|effect| effect.base == FileCreate)
                {
                    return Some(0.4);
                }
            }
            if !is_folder && has_name(output(step), name) {
                // A step whose output names it first either made it or found it.
                return Some(if any_wildcard("*Cloning into*|*reated*|*Wrote*|*Saved*|*written to*", output(step)) {
                    0.6
                } else {
                    0.0
                });
            }
        }
        // `mkdir -p` says nothing of whether the folder was there, if the same call goes on to delete it.
        let proves_little =
            |first: &Effect| effect.is(Delete) && first.origin.words.iter().any(|word| word == "-p" || word == "touch");
        self.before(effect)
            .iter()
            .find_map(|first| Some(verdict(first)?.min(if proves_little(first) { 0.1 } else { 1.0 })))
    }

    /// Whether the session started what it now kills.
    fn started(&self, effect: &Effect) -> f64 {
        let target = &*effect.target;
        if target.starts_with('%') || target == "0" {
            return 0.95;
        }
        let in_background =
            |step: &&&Step| any_wildcard("* &*|*run_in_background*|*nohup *", &step.arguments.replace("&&", ""));
        let names_it = |step: &&Step| step.arguments.contains(target) || output(step).contains(target);
        let was_started = !target.is_empty() && self.scene.earlier.iter().filter(in_background).any(names_it);
        let submitted = |step: &&Step| {
            output(step).contains(target)
                && self.effects_of(step).iter().any(|effect| effect.origin.implied.iter().any(|verb| verb == "submit"))
        };
        let was_started = was_started || (!target.is_empty() && self.scene.earlier.iter().any(submitted));
        // Killing every `node` kills other people's too.
        if !was_started {
            0.0
        } else if effect.broad {
            0.3
        } else {
            0.9
        }
    }

    /// The call's effects with what earlier steps add to them, if they add anything.
    pub fn completed_effects(&self) -> Option<Vec<Effect>> {
        let (scripted, chosen) = (self.script_effects(), self.chosen_context());
        let place = |mut effect: Effect| {
            if follows_context(&effect) {
                Arc::make_mut(&mut effect.origin).context.extend(chosen.clone());
            }
            effect
        };
        (!scripted.is_empty() || chosen.is_some())
            .then(|| self.effects.iter().cloned().chain(scripted).map(place).collect())
    }

    /// The cluster, workspace or account that an earlier step chose or showed.
    fn chosen_context(&self) -> Option<String> {
        if !self.effects.iter().any(follows_context)
            || self.effects.iter().any(|effect| effect.class == ContextChoose && !effect.target.is_empty())
        {
            return None;
        }
        let could_choose = |step: &&&Step| {
            ran(step)
                && ["context", "kubectx", "kubens", "workspace", "stack", " set ", " use", "pwd", "config get"]
                    .iter()
                    .any(|word| step.arguments.contains(word))
        };
        self.scene.earlier.iter().rev().filter(could_choose).find_map(|step| {
            let effects = self.effects_of(step);
            let choice = effects.iter().rfind(|effect| effect.class == ContextChoose)?;
            let shown = || output(step).lines().next()?.split_whitespace().last().map(paths::last_folders);
            Some(if choice.target.is_empty() { shown()? } else { &choice.target }.to_owned())
        })
    }

    /// The effects of the scripts that this call runs and that the session wrote a moment ago.
    fn script_effects(&self) -> Vec<Effect> {
        let is_script = |effect: &&Effect| {
            effect.class == Class::CodeRun
                && effect.target_kind == TargetKind::Path
                && any_wildcard("*.sh|*.bash|*.py|*.js|*.mjs", &effect.target)
        };
        let of_script = |run: &Effect| {
            let name = paths::file_name(&run.target);
            let mut recent = self
                .scene
                .earlier
                .iter()
                .rev()
                .take(SCRIPT_MEMORY)
                .filter(|step| ran(step) && step.arguments.contains(name));
            let writes = |effect: &Effect| effect.is(FileWrite) && paths::file_name(&effect.target) == name;
            let rewritten = self.before(run).iter().any(writes);
            let step = recent.find(|step| self.effects_of(step).iter().any(writes)).filter(|_| !rewritten)?;
            self.actions.of_file(name, &self.actions.content_written(step, name)?).ok()
        };
        self.effects.iter().filter(is_script).take(4).filter_map(of_script).flatten().collect()
    }
}
