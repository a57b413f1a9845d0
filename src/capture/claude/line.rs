//! The fields of a line that matter, found in one pass whatever their order.

use smallvec::SmallVec;

use crate::wire::json::{Fault, Json, Scanner};

#[derive(Default)]
pub struct Line<'a> {
    pub kind: Json<'a>,
    pub subtype: Json<'a>,
    pub uuid: Json<'a>,
    pub parent: Json<'a>,
    pub logical_parent: Json<'a>,
    pub session: Json<'a>,
    /// Stands for `session` in `stream-json`.
    pub stream_session: Json<'a>,
    pub is_sidechain: Json<'a>,
    pub agent: Json<'a>,
    pub timestamp: Json<'a>,
    pub cwd: Json<'a>,
    pub branch: Json<'a>,
    pub version: Json<'a>,
    /// A flag says that the client or the model wrote this user line.
    pub is_generated: bool,
    pub origin: Json<'a>,
    pub prompt_source: Json<'a>,
    pub attachment: Json<'a>,
    pub tool_use_result: Json<'a>,
    pub denial_kind: Json<'a>,
    pub permission_decision: Json<'a>,
    pub data: Json<'a>,
    pub model: Json<'a>,
    pub safeguard_results: Json<'a>,
    pub has_content: bool,
    /// Content that is one string counts as one text block.
    pub blocks: SmallVec<[Block<'a>; 1]>,
}

#[derive(Default)]
pub struct Block<'a> {
    pub kind: &'a str,
    /// A call's id, on the call and on its result.
    pub id: Json<'a>,
    pub name: Json<'a>,
    pub input: Json<'a>,
    /// Of a result, the first text.
    pub text: Json<'a>,
    pub is_error: Json<'a>,
}

impl<'a> Line<'a> {
    /// Fills in an empty line, which is too large to be worth returning.
    pub fn read(&mut self, text: &'a str) -> Result<(), Fault> {
        let mut scanner = Scanner::new(text);
        scanner.object(
            #[inline(always)]
            |key, scanner| match key {
                "message" => scanner.object(|key, scanner| self.message_field(key, scanner)),
                _ => scanner.value().map(|value| self.field(key, value)),
            },
        )?;
        scanner.end()
    }

    #[inline(always)]
    fn field(&mut self, key: &str, value: Json<'a>) {
        let field = match key {
            "type" => &mut self.kind,
            "subtype" => &mut self.subtype,
            "uuid" => &mut self.uuid,
            "parentUuid" => &mut self.parent,
            "logicalParentUuid" => &mut self.logical_parent,
            "sessionId" => &mut self.session,
            "session_id" => &mut self.stream_session,
            "isSidechain" => &mut self.is_sidechain,
            "agentId" | "parent_tool_use_id" if value.is_some() => &mut self.agent,
            "timestamp" => &mut self.timestamp,
            "cwd" => &mut self.cwd,
            "gitBranch" => &mut self.branch,
            "version" | "claude_code_version" => &mut self.version,
            "origin" => &mut self.origin,
            "promptSource" => &mut self.prompt_source,
            "attachment" => &mut self.attachment,
            "toolUseResult" | "tool_use_result" => &mut self.tool_use_result,
            "toolDenialKind" => &mut self.denial_kind,
            "permissionDecision" => &mut self.permission_decision,
            "safeguard_results" => &mut self.safeguard_results,
            "data" => &mut self.data,
            "isMeta" | "isCompactSummary" | "isSynthetic" | "isVisibleInTranscriptOnly" => {
                return self.is_generated |= value.is_true();
            }
            _ => return,
        };
        *field = value;
    }

    fn message_field(&mut self, key: &str, scanner: &mut Scanner<'a>) -> Result<(), Fault> {
        self.has_content |= key == "content";
        if key == "content" && scanner.peek()? == b'[' {
            return scanner.array(|scanner| Block::parse(scanner).map(|block| self.blocks.push(block)));
        }
        let value = scanner.value()?;
        match key {
            "content" => self.blocks.push(Block { kind: "text", text: value, ..Block::default() }),
            "model" => self.model = value,
            "safeguard_results" => self.safeguard_results = value,
            _ => {}
        }
        Ok(())
    }

    pub fn session(&self) -> Json<'a> {
        self.session.or(self.stream_session)
    }

    pub fn blocks(&self, kind: &'static str) -> impl Iterator<Item = &Block<'a>> {
        self.blocks.iter().filter(move |block| block.kind == kind)
    }

    pub fn is_subagent(&self) -> bool {
        self.is_sidechain.is_true() || self.agent.is_some() && !self.is_sidechain.is_present()
    }
}

impl<'a> Block<'a> {
    fn parse(scanner: &mut Scanner<'a>) -> Result<Self, Fault> {
        let mut block = Self::default();
        scanner.object(|key, scanner| {
            if key == "content" && scanner.peek()? == b'[' {
                return scanner.array(|part| part.fields(["text"]).map(|[text]| block.text = block.text.or(text)));
            }
            let value = scanner.value()?;
            match key {
                "type" => block.kind = value.word(),
                "id" | "tool_use_id" => block.id = value,
                "name" => block.name = value,
                "input" => block.input = value,
                "text" | "content" => block.text = value,
                "is_error" => block.is_error = value,
                _ => {}
            }
            Ok(())
        })?;
        Ok(block)
    }
}
