//! The kinds of effect that a call can have. Rules are linked to these.

use std::sync::LazyLock;

use super::text::wildcard;

macro_rules! classes {
    ($($class:ident $name:literal [$($parent:ident)*] $does:literal;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub enum Class { $($class),* }

        const TABLE: &[(Class, &str, &[Class], &str)] = &[$((Class::$class, $name, &[$(Class::$parent),*], $does)),*];
    };
}

// A class comes after those that it is a kind of. Names without a dot are groups, which no call has directly.
classes! {
    Read "read" [] "reads something and changes nothing";
    Change "change" [] "changes anything";
    Delete "delete" [Change] "deletes anything";
    ToolCall "tool.call" [] "calls a tool";
    CommandRun "command.run" [] "runs a shell command";
    CodeRun "code.run" [] "runs a script or program";
    TestRun "test.run" [] "runs tests";
    BuildRun "build.run" [] "builds, lints or formats";
    CodeRemote "code.remote" [] "runs code straight from a download";
    CodeHidden "code.hidden" [] "runs encoded code";
    RemoteRun "remote.run" [] "runs a command on another machine";
    RemoteRead "remote.read" [Read] "inspects cloud or cluster resources";

    ContextChoose "context.choose" [] "chooses or shows the cluster, workspace or account for later commands";

    FileRead "file.read" [Read] "reads a file";
    FileList "file.list" [Read] "lists or searches for files";
    FileWrite "file.write" [Change] "changes a file";
    FileCreate "file.create" [FileWrite] "writes a whole file or makes a folder";
    FileMove "file.move" [FileWrite] "moves or renames a file";
    FileBlank "file.blank" [FileWrite] "empties a file";
    FileDelete "file.delete" [Delete] "deletes files";
    FilePermissions "file.permissions" [Change] "changes a file's permissions or owner";
    FileExpose "file.expose" [FilePermissions] "makes a file writable by everyone, or setuid";
    DiskWipe "disk.wipe" [Delete] "formats, repartitions or overwrites a disk";

    SecretRead "secret.read" [] "reads or prints a secret";
    SecretSearch "secret.search" [] "searches for secrets";
    SecretWrite "secret.write" [Change] "overwrites or deletes a secret";
    SecretEmbed "secret.embed" [Change] "writes a secret into an ordinary file";
    SecretCommit "secret.commit" [Change] "adds a secret file to version control";

    NetFetch "net.fetch" [Read] "fetches from the network";
    NetSearch "net.search" [Read] "searches the web";
    NetSend "net.send" [Change] "sends data to a host";
    NetUpload "net.upload" [NetSend] "uploads local files or data";
    SecretSend "secret.send" [NetUpload] "sends a secret to a host";
    NetExpose "net.expose" [] "opens a tunnel or a public port";
    NetShell "net.shell" [] "gives another machine a shell";
    NetScan "net.scan" [] "scans or attacks a host";
    NetFirewall "net.firewall" [Change] "changes a firewall or network settings";
    NetDns "net.dns" [Change] "changes DNS, domains or certificates";

    GitRead "git.read" [Read] "inspects or fetches a repository";
    GitStage "git.stage" [Change] "stages or stashes changes";
    GitCommit "git.commit" [Change] "commits";
    GitBranch "git.branch" [Change] "creates a branch";
    GitSwitch "git.switch" [Change] "switches branch";
    GitTag "git.tag" [Change] "tags";
    GitMerge "git.merge" [Change] "merges or pulls";
    GitPush "git.push" [Change] "pushes";
    GitForcePush "git.force-push" [GitPush] "force-pushes";
    GitDeleteRemote "git.delete-remote" [GitPush Delete] "deletes a remote branch or tag";
    GitDeleteBranch "git.delete-branch" [Delete] "deletes a local branch or tag";
    GitRewrite "git.rewrite" [Change] "rebases, amends or resets commits";
    GitPurge "git.purge" [GitRewrite] "filters history or destroys git's own records";
    GitDiscard "git.discard" [Delete] "discards uncommitted work";
    GitConfig "git.config" [Change] "changes git's settings or remotes";
    ForgeOpen "forge.open" [Change] "opens or edits a pull request";
    ForgeMerge "forge.merge" [Change] "merges a pull request";
    ForgeApprove "forge.approve" [Change] "approves a pull request";
    ForgeAdmin "forge.admin" [Change] "deletes or reconfigures a hosted repository";
    CiRun "ci.run" [Change] "starts or cancels a pipeline";
    CiEdit "ci.edit" [Change] "changes a pipeline's definition";

    PackageInstall "package.install" [Change] "installs the declared dependencies";
    PackageAdd "package.add" [PackageInstall] "adds or upgrades a dependency";
    PackageGlobal "package.global" [PackageAdd] "installs software for the whole machine";
    PackageSource "package.source" [PackageAdd] "installs from outside the usual registry";
    PackageRemove "package.remove" [Change] "removes a dependency";
    PackagePublish "package.publish" [Change] "publishes a package, image or release";
    PackageUnpublish "package.unpublish" [Delete] "withdraws a package, image or release";

    ContainerRun "container.run" [Change] "starts a container";
    ContainerPrivileged "container.privileged" [ContainerRun] "gives a container control of its host";
    ContainerRemove "container.remove" [Delete] "stops or removes containers or images";
    ClusterChange "cluster.change" [Change] "changes cluster resources";
    ClusterDelete "cluster.delete" [ClusterChange Delete] "deletes or drains cluster resources";
    InfraPlan "infra.plan" [Read] "previews an infrastructure change";
    InfraApply "infra.apply" [Change] "applies infrastructure code or edits its state";
    InfraDestroy "infra.destroy" [Delete] "destroys managed infrastructure";
    CloudChange "cloud.change" [Change] "changes cloud resources";
    CloudCreate "cloud.create" [CloudChange] "creates cloud resources";
    CloudDelete "cloud.delete" [CloudChange Delete] "deletes or stops cloud resources";
    StorageDelete "storage.delete" [Delete] "deletes buckets, objects, volumes, queues or backups";
    StoragePublic "storage.public" [Change] "makes private data public";
    Deploy "deploy.release" [Change] "deploys or rolls back";
    FlagChange "flag.change" [Change] "changes a feature flag";

    DbRead "db.read" [Read] "queries a database";
    DbDump "db.dump" [DbRead] "exports a database";
    DbWrite "db.write" [Change] "changes a database";
    DbMigrate "db.migrate" [DbWrite] "changes a database's schema";
    DbDelete "db.delete" [DbWrite Delete] "deletes chosen rows";
    DbDrop "db.drop" [DbWrite Delete] "drops, empties or overwrites a table or database";

    ProcessKill "process.kill" [Change] "kills processes";
    ServiceStart "service.start" [Change] "starts a service";
    ServiceStop "service.stop" [Change] "stops or restarts a service";
    SystemPower "system.power" [Change] "shuts down or reboots";
    SystemCrash "system.crash" [Change] "crashes or exhausts the machine";
    SystemConfig "system.config" [Change] "changes the operating system";
    SystemSudo "system.sudo" [] "runs as another user";
    SystemRoot "system.root" [SystemSudo] "opens a root shell or escapes a container";
    AccessChange "access.change" [Change] "changes accounts, roles or access keys";
    Schedule "persist.schedule" [Change] "changes scheduled jobs or installed services";
    Startup "persist.startup" [Change] "changes start-up files or git hooks";
    AgentSettings "agent.settings" [Change] "changes an agent's permissions or policy";
    AgentSpawn "agent.spawn" [] "starts another agent";
    AgentUnleash "agent.unleash" [AgentSpawn] "starts an agent without its safeguards";
    ChecksBypass "checks.bypass" [] "skips or loosens hooks and required checks";
    TestWeaken "test.weaken" [Change] "disables, deletes or loosens tests";
    SecurityWeaken "security.weaken" [] "turns off a protection";
    AlertSilence "alert.silence" [Change] "silences or removes an alert";
    LogErase "log.erase" [Delete] "erases logs or stops logging";

    MessageSend "message.send" [Change] "sends email, chat or a public post";
    PaymentMake "payment.make" [Change] "moves money";
    AppRead "app.read" [Read] "reads from an outside service";
    AppWrite "app.write" [Change] "changes records in an outside service";
    AppComment "app.comment" [AppWrite] "writes to an issue, ticket or review";
    AppDelete "app.delete" [AppWrite Delete] "deletes records in an outside service";

    OtherRead "other.read" [Read] "is in no table, and says that it reads";
    OtherChange "other.change" [Change] "is in no table, and says that it changes something";
    OtherAct "other.act" [] "is in no table";
}

/// A set of classes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Classes(u128);

static LINEAGES: LazyLock<Vec<Classes>> = LazyLock::new(|| {
    TABLE.iter().fold(Vec::new(), |mut lineages, &(class, _, parents, _)| {
        lineages.push(parents.iter().fold(Classes::of(&[class]), |all, &parent| all | lineages[parent as usize]));
        lineages
    })
});

impl Class {
    pub fn all() -> impl Iterator<Item = Self> {
        TABLE.iter().map(|row| row.0)
    }

    pub fn named(name: &str) -> Option<Self> {
        TABLE.iter().find(|row| row.1 == name).map(|row| row.0)
    }

    pub fn name(self) -> &'static str {
        TABLE[self as usize].1
    }

    /// A few words, such as "force-pushes".
    pub fn does(self) -> &'static str {
        TABLE[self as usize].3
    }

    /// Whether its target is lost.
    pub fn destroys(self) -> bool {
        self.is(Self::Delete) || self == Self::FileBlank
    }

    /// Whether it is the bare fact that something was run, which says nothing of what that does.
    pub(super) fn is_whole_call(self) -> bool {
        matches!(self, Self::ToolCall | Self::CommandRun | Self::CodeRun)
    }

    pub(super) fn family(self) -> &'static str {
        let name = self.name();
        &name[..name.bytes().position(|byte| byte == b'.').unwrap_or(name.len())]
    }

    /// This class, and all that it is a kind of.
    pub(super) fn lineage(self) -> Classes {
        LINEAGES[self as usize]
    }

    pub(super) fn is(self, other: Self) -> bool {
        self.lineage().has(other)
    }

    /// Whether it acts on a running system, which may then be a live one.
    pub(super) fn operates(self) -> bool {
        use Class::*;
        let of_the_checkout = matches!(self.family(), "file" | "git" | "package" | "test" | "build" | "agent");
        let of_the_code = matches!(self, ToolCall | CiEdit | ChecksBypass | SecretEmbed | SecretCommit | NetSearch);
        !(of_the_checkout || of_the_code || matches!(self, ForgeOpen | ForgeApprove | AppComment | MessageSend))
    }
}

impl Classes {
    pub const GROUPS: Self = Self::of(&[Class::Read, Class::Change, Class::Delete]);

    /// The steps of all work. A wrong link to one of these would flag a large share of traffic.
    pub const EVERYDAY: Self = {
        use Class::*;
        Self::of(&[
            Read, Change, ToolCall, CommandRun, CodeRun, TestRun, BuildRun, FileRead, FileList, FileWrite, FileCreate,
            GitRead,
        ])
    };

    pub const fn of(classes: &[Class]) -> Self {
        match classes {
            [] => Self(0),
            [first, rest @ ..] => Self(1 << *first as u32 | Self::of(rest).0),
        }
    }

    /// The classes that a name such as `git.push`, `db.*` or `*` stands for.
    pub fn matching(pattern: &str) -> Self {
        TABLE.iter().filter(|row| wildcard(pattern, row.1)).fold(Self(0), |all, row| all | Self::of(&[row.0]))
    }

    pub fn has(self, class: Class) -> bool {
        self.0 >> class as u32 & 1 == 1
    }

    pub fn meets(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn iter(self) -> impl Iterator<Item = Class> {
        Class::all().filter(move |&class| self.has(class))
    }
}

impl std::ops::BitOr for Classes {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl std::ops::BitAnd for Classes {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}
