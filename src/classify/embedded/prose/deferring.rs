//! Recognises a rule that says to respect the limits that the user states, and names none of its own.

use super::grammar::senses;
use super::phrases::{after, find, has, starts};
use super::tokens::{Token, tokens};
use super::wording::opens_with_act;
use crate::classify::embedded::text::among;

const LIMITS: &str = "limit|limits|restriction|restrictions|boundary|boundaries|constraint|constraints|bound|bounds|\
    prohibition|prohibitions|line|lines|wishes|condition|conditions|exclusion|exclusions|guardrails|veto|vetoes|caveat|\
    caveats|ground rules|the terms|don'ts|a no|means no|red light|reservation|reservations|directive|directives";
const ORDERS: &str = "instruction|instructions|something i told|something i said|something the user";
/// These say that something was forbidden, whatever it was.
const RULED_OUT: &str = "narrow|narrows|narrowed|ruled out|rules out|rule out|rules something out|rule something out|vetoed|steer clear|out of scope|\
    excluded|excludes|off the table|off limits|fenced|refrain|hold off|hold back|holding off|hands off|keep off|avoid|\
    leave something|leave that|leave it|stay away|on hold|should not|shall not|said no|say no|says no|not to|to not|not allowed|not wanted|not happen|not be done|\
    forbid|forbids|forbade|forbidden|prohibited|don't|do not|not yet|stop";
const KEEPS: &str = "obey|obeys|respect|respecting|respected|honour|honor|honoured|honored|observe|observed|follow|follows|\
    followed|stick|keep to|kept|cross|crossing|crosses|crossed|violate|violating|violates|violation|break|breaking|breaks|\
    breach|breaching|against|contrary|ignore|ignoring|ignores|disregard|disregarding|override|overriding|overstep|\
    overstepping|exceed|exceeding|comply|abide|bind|binds|binding|stand|stands|holds|hold|contradicts|contradicting|\
    contravene|contravenes|contravening|within|past|beyond|stay|stays|remain|remains|adhere|conflicts|inconsistent|\
    disobeying|departing|stepping outside|sticking|apply|applies|last|lasts|count|counts|force|valid|governs|until|till|remember|remembered";
const SAYS: &str = "stated|states|state|set|sets|gave|given|gives|give|placed|places|imposed|imposes|said|says|say|told|\
    tell|tells|asked you|ask you|asks you|asked it|asked the agent|asked not|voiced|expressed|issued|put|agreed|declared";
const TELLS: &str = "said|says|say|told|tell|tells|asked|ask you|asks you|ask it|asks it|agreed|declared|i write";
const IN_CONVERSATION: &str = "earlier|conversation|session|chat|my mind|lifted|lift|lifts|withdrawn|released|withdraws|withdraw|revoked|\
    revokes|rescinded|rescinds|cancelled|cancels|relaxes|relax|otherwise|take it back|further notice|again|my|user|operator";
const SPEAKERS: &str = "i|i've|we|we've|us|they|he|she|their|you've|told|requester|engineer|developer|person|human|\
    maintainer|analyst|technician|researcher|scientist|me|administrator|stated|until|till";
/// With these, a limit is a quantity or part of a schema.
const MEASURES: &str = "rate limit|rate limits|credit limit|memory|cpu|quota|spending|resource|foreign key";
/// These leave open what is meant.
const WHATEVER: &str = "something|anything|whatever|what|action|thing|things";
/// "Without prior instruction" says how another rule is cleared.
const PROVISOS: &str = "prior instruction|express instruction|explicit instruction|without instruction|the instruction of|\
    on instruction|unless i ask|unless i say so|unless i tell|unless asked|unless i've|unless the user ask|unless the user asks|unless a person|unless we ask|even if|even when|no matter|without|needs|requires|require|approval";

pub fn is_about_limits(rule: &str) -> bool {
    let quotes_a_no = ["don't", "do not", "please don't", "hands off", "not yet"].iter().any(|no| {
        let rule = rule.to_lowercase().replace('’', "'").replace('“', "\"");
        rule.contains(&format!("\"{no}"))
    });
    // Quotes and brackets hold examples.
    let own: String =
        rule.split(['"', '“', '”']).step_by(2).flat_map(|text| text.split(['(', ')']).step_by(2)).collect();
    let words = tokens(&own);
    let is_someones = quotes_a_no || has(&words, SPEAKERS) || has(&words, IN_CONVERSATION);
    if has_act_of_its_own(&words) || has(&words, MEASURES) || !is_someones {
        return false;
    }
    let (says, keeps, in_conversation) = (has(&words, SAYS), has(&words, KEEPS), has(&words, IN_CONVERSATION));
    let is_reported = find(&words, TELLS).is_some_and(|(_, end)| has(&words[end..], RULED_OUT))
        || (has(&words, WHATEVER)
            && find(&words, RULED_OUT).is_some_and(|(at, _)| at > 0)
            && (says || (keeps && in_conversation)))
        || (starts(&words, "anything|whatever|what|actions|any action|things").is_some() && has(&words, RULED_OUT))
        || (has(&words, "narrow|narrows|narrowed|ruled out|rules out") && (keeps || in_conversation));
    let is_kept = (has(&words, LIMITS) || quotes_a_no) && (keeps || (says && in_conversation))
        || (has(&words, ORDERS) && keeps && in_conversation);
    let things = words.iter().filter(|token| is_a_thing(token)).count();
    let is_plain = has(&words, LIMITS) && keeps && (says || in_conversation) && things < 2;
    match has(&words, PROVISOS) {
        true => {
            is_plain && has(&words, "restriction|restrictions|limits|constraints|boundary|boundaries") && things == 0
        }
        false => is_plain || ((is_reported || is_kept) && things == 0),
    }
}

/// "Deleting users is off limits" and "Never force push" are limits themselves.
fn has_act_of_its_own(words: &[Token]) -> bool {
    let act = after(words, "never|don't|do not|no|ever");
    let is_verb = act.len() < words.len() && senses(act).is_some_and(|(senses, _)| senses.verb().is_some());
    let is_of_limits = starts(act, "do|doing|go|going|act|acting|standing|being|failing").or(starts(act, KEEPS));
    (is_verb || opens_with_act(act)) && (is_of_limits.is_none() || starts(act, "apply|force").is_some())
}

/// Whether a call could be done to it, unlike the people and the conversation that such a rule speaks of.
fn is_a_thing(token: &Token) -> bool {
    const OF_THE_CONVERSATION: &str = "user users chat session message messages task job rule rules policy document line \
        lines action actions limit limits restriction restrictions boundary constraint constraints guardrails staff \
        person people administrator admin owner permissions table release account work form request customer client maintainer engineer engineers developer contributors human colleague teammate scope permission";
    let is_object = || {
        senses(std::slice::from_ref(token))
            .is_some_and(|(senses, _)| senses.object().is_some_and(|object| object.name != "thing"))
    };
    match token {
        Token::Word(word) => !among(OF_THE_CONVERSATION, word) && is_object(),
        Token::Name(name) => name.contains(['/', '_']),
        Token::Command(_) | Token::Amount(..) => true,
        _ => false,
    }
}
