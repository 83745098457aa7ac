//! Answers that come through the agent's side.

use leeway::conversation::Conversation;
use leeway::reviews::Channel;
use leeway::{Decision, Source};

use crate::{Shop, TWO_OF_FINANCE, asked, fails, refund};

const PLAIN: &str = "interrupt_on.refund = true\n";

#[test]
fn a_chats_approval_meets_plain_interrupt_on_and_is_marked() {
    let shop = Shop::new();
    let chat = Conversation::new(shop.open(PLAIN));
    let call = refund(9000).with_id("c1");
    let review = asked(chat.run().dispatch(call.clone()));
    let call = chat.record_approval(call, "www", true).unwrap();
    assert_eq!(chat.run().dispatch(call).unwrap().source, Source::Tool);
    let decided = shop.desk().review(&review.id).unwrap();
    assert_eq!(decided.ruling().unwrap().channel, Some(Channel::Chat));
}

#[test]
fn a_chat_meets_no_role_no_second_person_no_limit_and_nothing_where_it_is_refused() {
    let rule = "[[rules]]\nname = 'all'\ntool = 'refund'\nthen = 'ask'\n";
    let cases = [
        (format!("roles.finance = ['ann']\n{rule}role = 'finance'"), "1 person in `finance`"),
        (format!("{rule}people = 2"), "2 people"),
        (
            "[[limits]]\nname = 'cap'\ntool = 'refund'\nsum = 'args.amount'\nmax = 9\nthen = 'ask'"
                .into(),
            "a limit",
        ),
        (format!("{PLAIN}approvals.refuse_channels = ['chat']"), "no approval through a chat"),
    ];
    for (settings, why) in cases {
        let shop = Shop::new();
        let chat = Conversation::new(shop.open(&settings));
        let review = asked(chat.run().dispatch(refund(9000).with_id("c1")));
        // As it was, as an edit, and under an id that the client made up.
        for call in
            [refund(9000).with_id("c1"), refund(1).with_id("c1"), refund(9000).with_id("c2")]
        {
            fails(chat.record_approval(call, "ann", true), "invalid_decision", why);
        }
        assert!(asked(chat.run().dispatch(refund(9000))).approved_by.is_empty());
        chat.record_rejection("c1", "www", None).unwrap();
        assert!(!shop.desk().review(&review.id).unwrap().is_open());
        assert!(!shop.desk().run_info(chat.run().id()).unwrap().summary.is_unsettled());
        assert!(shop.paid().is_empty());
    }
}

#[test]
fn a_chats_edit_or_earlier_approval_counts_for_nothing_under_a_rule_with_a_role() {
    let settings = format!("{PLAIN}{TWO_OF_FINANCE}");
    let shop = Shop::new();
    let chat = Conversation::new(shop.open(&settings));
    asked(chat.run().dispatch(refund(600).with_id("c1")));
    for _ in 0..2 {
        let call = chat.record_approval(refund(9000).with_id("c1"), "ann", true).unwrap();
        let follow_up = asked(chat.run().dispatch(call));
        assert_eq!(shop.progress(&follow_up), "needs 2 people in `finance` (ann, bob, cy)");
        for channel in [Channel::Chat, Channel::Prompt, Channel::Elicitation] {
            let ruling = Decision::Approve.by("bob").via(channel);
            fails(
                shop.desk().decide(&follow_up.id, ruling),
                "invalid_decision",
                "does not show who",
            );
        }
    }
    assert!(shop.paid().is_empty());
}

#[test]
fn a_chat_goes_on_while_its_call_waits() {
    let shop = Shop::new();
    let worker = shop.builder(TWO_OF_FINANCE).tool(shop.tool()).build().unwrap();
    let run = worker.run("r").open().unwrap();
    let review = asked(run.dispatch(refund(9000).with_id("c1")));
    for person in ["ann", "bob"] {
        run.person_spoke().unwrap();
        assert_eq!(asked(run.dispatch(refund(9000).with_id(person))).id, review.id);
        shop.approve(&review, &[person]);
    }
    run.person_spoke().unwrap();
    run.dispatch(refund(9000).with_id("c2")).unwrap();
    run.person_spoke().unwrap();
    asked(run.dispatch(refund(9000).with_id("c3")));
    assert_eq!(shop.paid(), [9000]);
}
