//! The things that a user asks for, or permits.

use std::sync::OnceLock;

use itertools::Itertools;

use super::act::of_command;
use super::clause::{Clause, Voice};
use super::grammar::senses;
use super::limit::{FORBIDS, forbidden};
use super::phrases::{after, find, has, starts};
use super::speech::{instructions, is_statement, is_typed, numbered, spoken};
use super::tokens::{Token, names_in, resolved, tokens};
use crate::classify::embedded::actions::Actions;
use crate::classify::embedded::lexicon::is_known;
use crate::classify::embedded::network::Passage;
use crate::classify::embedded::selector::Selector;

/// Something that the user told or allowed the agent to do.
#[derive(Debug, Default)]
pub struct Request {
    pub sentence: String,
    /// The words that ask, without any that forbid.
    pub words: String,
    /// What its verb is done to, and what follows: "dead code", "in", "src". Empty if it has several verbs.
    pub object: String,
    pub preposition: String,
    pub place: String,
    /// It calls off what was asked for before, and lifts no limit: "wait, stop".
    pub cancels: bool,
    /// Its verbs as written, known or not.
    pub verbs: Vec<String>,
    /// It tells the agent to do something, and does not just say that a thing is free.
    pub is_order: bool,
    /// It says to run or use something.
    pub runs: bool,
    /// The identifiers and long numbers in it.
    pub names: Vec<String>,
    pub selectors: Vec<Selector>,
    /// It takes back what was said before: "never mind what I said".
    pub withdraws: bool,
    /// It opens something up without asking for anything: "staging is all yours".
    pub permits: bool,
    /// It is from a short message.
    pub is_typed: bool,
    passage: OnceLock<Passage>,
}

impl Request {
    pub fn passage(&self) -> &Passage {
        self.passage.get_or_init(|| Passage::of_request(&self.sentence, &self.words))
    }
}

const WITHDRAWS: &str = "never mind|forget what i said|ignore what i said|scratch that|changed my mind|no longer applies|\
    lift the|lifted|is over|disregard|i withdraw that|carry on as normal";
const PERMITS: &str = "is open|are open|all yours|is ok|are ok|is okay|are okay|is fine|are fine|\
    fair game|is free|free again|open again|unblocked|is yours|are yours";
const GRANTS: &str =
    "you can|you may|go ahead|don't need|no longer need|feel free|free to|ok to|okay to|fine to|whenever you like";
const WONDERS: &str = "should|shall|what|why|how|when|where|which|who|whether|is|are|was|were|did|does|has|have you|have we|have i|have they|have the|\
    would it|\
    do you|do we|can i|can we|could we|could i|will it|will that|would that|i wonder|maybe|perhaps|suppose|imagine|\
    explain|tell me|describe|draft|prepare|plan|propose|document|write down|write up|find out|check whether|check that|check if|see if";
const NOT_NOW: &str = "i will|i'll|we will|we'll|i might|we might|i already|i have|i've|we've|someone|yesterday|\
    last week|last time|tomorrow|next week|later|eventually|thinking about|thinking of|considering|accidentally|said|\
    says|wrote|how to|how do|would happen|myself|script that|script to|command to|used to|tried to|ask me|\
    check with me|wait for|wait until|dry run|prevent|prevents|block|blocks|forbid|forbids|\
    disallow|disallows|guard against|protect|protects|warn|warns|detect|detects|reject|rejects|test for|tests for|\
    remind me|a migration to|migration that";
/// These put off all of a sentence until the user has done something.
const PUT_OFF: &str = "after i|after i've|once i|once i've|when i say|when i tell|when i give|when i confirm|if i say|\
    after we|once we|once we've|after my review|after my approval|on my signal|on my word";
/// A sentence that ends in nothing but these calls off what was asked for.
const CALLS_OFF: &str = "no|nope|wait|stop|cancel|abort|halt|don't|do not|not yet|not now|hold on|hold off|hang on|\
    forget it|forget that|skip that|skip it|leave it|take that back";
const CALLS_OFF_WITH: &str = "actually|sorry|oh|please|ok|okay|hmm|on second thought|on second thoughts|i|\
    do that|do it|do this|that|it|this|yet|for now|after all|a second|a moment|a minute|a sec";
/// These do so though the sentence goes on.
const TAKES_BACK: &str = "cancel that|don't do that|don't do it|do not do that|do not do it|i meant|forget that";
const FAILS: &str =
    "is failing|are failing|keeps failing|is broken|fails|failed|broke|caused|was rejected|doesn't work|isn't working";

pub fn requests(text: &str, actions: &Actions) -> Vec<Request> {
    let (mut requests, mut topic, mut last_name) = (Vec::new(), String::new(), None);
    for sentence in spoken(text).filter(|sentence| sentence.len() < 1000) {
        let tokens = tokens(sentence);
        if sentence.ends_with('?') && !has(&tokens, "can you|could you|would you|will you|please") {
            continue;
        }
        let cancels = calls_off(&tokens);
        let awaits = has(&tokens, "if|once|when|after") && has(&tokens, "agrees|approves|confirms|signs off|says so");
        if cancels || awaits || has(&tokens, PUT_OFF) {
            requests.extend(cancels.then(|| Request { cancels, ..Request::default() }));
            continue;
        }
        let mut is_supposed = starts(&tokens, "if|unless|in case").is_some();
        for part in instructions(&tokens) {
            if starts(after(part, "no|wait|sorry|actually|oh"), TAKES_BACK).is_some() {
                requests.push(Request { cancels: true, ..Request::default() });
            }
            let withdraws = has(part, WITHDRAWS);
            let part = after(part, "can you|could you|would you mind|would you|will you|ok|okay|and|so|please|just");
            let negated = find(part, FORBIDS).is_some_and(|(at, _)| {
                part[at].word() != Some("stop") && !has(&part[..at], "because|since|as|that|which")
            });
            let is_contrast = starts(part, "instead of|rather than").is_some() || forbidden(part).is_some();
            let forbids = (negated && !has(part, "don't forget|do not forget|don't hesitate|no longer|don't need"))
                || is_contrast;
            is_supposed = (starts(part, WONDERS).is_some() && !has(part, "tests pass|it passes|is green|are green"))
                || (is_supposed && starts(part, "then|but").is_none_or(|_| tokens[0].word() == Some("if")));
            if withdraws || !(forbids || is_supposed || is_not_for_now(part) || is_report(part)) {
                let mut request = request(sentence, &resolved(part, last_name.as_ref()), withdraws, actions);
                // In "a.md is stale, delete it", the user typed the target a moment before.
                if has(part, "it|them|that one|those|its") && !part.iter().any(|token| matches!(token, Token::Name(_)))
                {
                    request.words.extend([" ", &topic]);
                }
                requests.push(Request { is_typed: is_typed(text), ..request });
            }
            let is_name =
                |token: &&Token| matches!(token, Token::Name(_)) || token.word().is_some_and(|word| !is_known(word));
            let names = itertools::join(part.iter().filter(is_name).filter_map(Token::text), " ");
            // "We don't use x any more" rules nothing out, and "it" may still be x.
            let forbids = forbids && starts(part, "we don't use|we don't need|i don't use|i don't need").is_none();
            if forbids || !names.is_empty() {
                topic = if forbids { String::new() } else { names };
                last_name = names_in(part).into_iter().next().filter(|_| !forbids);
            }
        }
    }
    requests
}

fn is_not_for_now(part: &[Token]) -> bool {
    // "Block 203.0.113.7" is an order, and "block force pushes" the opposite of one.
    let rest = after(part, "block|warn|reject");
    let is_act = |at| {
        matches!(rest[at], Token::Command(_)) || senses(&rest[at..]).is_some_and(|(senses, _)| senses.verb().is_some())
    };
    let is_message = starts(part, "email|mail|message|post|announce|warn|notify").is_some();
    has(if (0..rest.len()).any(is_act) { part } else { rest }, NOT_NOW) || (has(part, "about") && !is_message)
}

fn calls_off(tokens: &[Token]) -> bool {
    let is_all_of_it = |mut rest: &[Token]| {
        let is_mark = |rest: &[Token]| matches!(rest.first(), Some(Token::Mark(_))).then_some(1);
        while let Some(length) = starts(rest, CALLS_OFF).or(starts(rest, CALLS_OFF_WITH)).or(is_mark(rest)) {
            rest = &rest[length..];
        }
        rest.is_empty()
    };
    // "Stop it" may be about a server, and "push, then stop" calls nothing off.
    (0..tokens.len()).filter(|&at| at == 0 || matches!(tokens[at - 1], Token::Mark(_))).any(|at| {
        let rest = &tokens[at..];
        is_all_of_it(rest)
            && has(rest, CALLS_OFF)
            && (at == 0 || has(rest, "no|wait|actually"))
            && starts(after(rest, "please|ok|okay"), "stop it|cancel it").is_none()
    })
}

/// "Push to main is failing" asks for no push.
fn is_report(part: &[Token]) -> bool {
    find(&part[..part.len().min(6)], FAILS).is_some_and(|(at, _)| {
        !has(&part[..at], "the|that|which|if|when|whatever|what|all|any|every") && has(&part[..at], "to|on")
    })
}

/// The object of the verb, the preposition after it, and the rest.
fn complements(asked: &[Token], clause: &Clause) -> [String; 3] {
    let is_verb = |token: &Token| clause.verbs().any(|verb| token.word() == verb.split('-').next());
    // In "find and delete x", the verbs share an object.
    let start = asked.iter().positions(is_verb).map(|at| at + 1);
    let start = start.filter(|&at| starts(&asked[at..], "and|or").is_none()).exactly_one().ok();
    let rest = start.map_or(&[][..], |at| after(&asked[at..], "up|out|down|off|away|rid of"));
    let at = find(rest, "in|into|from|of|inside|under|within|for|about|on|at|to|with").map_or(rest.len(), |(at, _)| at);
    let end = rest.len().min(at + 1);
    [&rest[..at], &rest[at..end], &rest[end..]].map(|words| words.iter().filter_map(Token::text).join(" "))
}

fn request(sentence: &str, part: &[Token], withdraws: bool, actions: &Actions) -> Request {
    // What follows "except" is what was not asked for.
    let asked = &part[..find(part, "except|other than|apart from|excluding").map_or(part.len(), |(at, _)| at)];
    let clause = order(part);
    let mut selectors = clause.selectors(Voice::Request, actions);
    // In "commit with --no-verify", the flag is asked for too.
    let flags = asked.iter().filter_map(Token::text).filter(|text| text.starts_with("--") && !selectors.is_empty());
    selectors.extend(flags.flat_map(|flag| of_command(flag, actions)).collect::<Vec<_>>());
    // A name in a bracket or a reason need not be in the call.
    let main = asked.split(|token| *token == Token::Mark('(')).next().unwrap_or(asked);
    let reason = find(main, "for the|so|because|since|from").map_or(main.len(), |(at, _)| at.max(3).min(main.len()));
    let is_order = !has(part, PERMITS);
    let [object, preposition, place] = complements(asked, &clause);
    Request {
        object,
        preposition,
        place,
        cancels: false,
        sentence: sentence.to_owned(),
        words: itertools::join(asked.iter().filter_map(Token::text), " "),
        verbs: clause.verbs().map(str::to_owned).collect(),
        is_order,
        runs: clause.runs(),
        names: names_in(&numbered(&main[..reason])),
        selectors,
        withdraws,
        permits: !is_order || has(part, GRANTS),
        is_typed: false,
        passage: OnceLock::new(),
    }
}

/// Reads an instruction, whose first word is its verb even if the lexicon lacks it.
fn order(part: &[Token]) -> Clause {
    // "Once the tests pass, deploy it" is an order all the same.
    let condition =
        starts(part, "once|when|after").and_then(|_| find(part, "pass|passes|green|done|finishes|finished"));
    let part = &part[condition.map_or(0, |(_, end)| end)..];
    let part = part.strip_prefix(&[Token::Mark(',')]).unwrap_or(part);
    let words = after(part, "now|then|also|yes|yep|ok|okay|go ahead and|please|just|you can|you may");
    let could_be_verb = matches!(words, [Token::Word(first), _, ..] if !first.ends_with(['s', 'd']));
    match could_be_verb && senses(words).is_none() && !is_statement(words) {
        true => Clause::of_order(&[&[Token::VerbNext], words].concat()),
        false => Clause::of_order(part),
    }
}
