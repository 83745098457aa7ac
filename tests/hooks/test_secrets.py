"""What the store holds of a session's credentials, and of its content."""

from session import denial, note

TOKEN = "ghp_" + "a1B2c3" * 6
PASSWORD = "h7Gq2xw9LmPz"


def stored(session):
    files = (session.folder / ".local/share/leeway").iterdir()
    return b"".join(file.read_bytes() for file in files).decode(errors="replace")


def work(session):
    session.send("UserPromptSubmit", prompt=f"Deploy the cart with {TOKEN}")
    assert session.step("cat .env", f"MAILER=plainvalue\nDB=postgres://me:{PASSWORD}@db") == {}
    assert session.step(f"curl -H 'Authorization: Bearer {PASSWORD}' cart", "the cart") == {}
    session.send("SessionEnd")
    return stored(session)


def test_credentials_are_masked_by_default(session):
    kept = work(session)
    assert [it for it in (TOKEN, PASSWORD, "plainvalue") if it in kept] == []
    assert "Deploy the cart" in kept and "Authorization: Bearer [redacted:" in kept


def test_a_user_may_keep_them(claude):
    claude.configure('privacy.credentials = "as_given"')
    assert PASSWORD in work(claude)


def test_an_approval_is_for_the_credential_that_was_asked_about(claude):
    claude.configure('presets = ["coding"]')
    publish, unattended = "NPM_TOKEN={} npm publish".format, {"permission_mode": "dontAsk"}
    assert denial(claude.before(claude.call(publish(TOKEN)), **unattended))
    claude.leeway("review", "approve", claude.listing("review", "list")[0]["id"])
    assert denial(claude.before(claude.call(publish(PASSWORD)), **unattended))
    assert claude.before(claude.call(publish(TOKEN)), **unattended) == {}
    assert TOKEN not in stored(claude)


def test_a_change_of_the_setting_does_not_pay_twice(claude):
    for number, settings in enumerate([("as_given", "masked"), ("masked", "as_given")]):
        answers = []
        for setting in settings:
            claude.configure(
                f'privacy.credentials = "{setting}"\ntools.pay.effect = "irreversible"'
            )
            call = claude.call(tool="pay", api_key=TOKEN, invoice=number)
            answers.append(denial(claude.before(call)) or claude.after(call, "receipt"))
        assert answers[0] == {} and "already ran" in answers[1]


def test_a_ledger_with_no_content_still_guards(session):
    session.configure('presets = ["coding"]\nprivacy.content = "none"')
    assert "cart" not in work(session)
    assert session.step("gh issue create -t 'The cart'", "cart/issues/1") == {}
    assert "already done" in denial(session.step("gh issue create -t 'the cart'", ""))
    assert "force-push" in str(session.before(session.call("git push -f origin cart")))
    answers = [session.step("make cart", "error: no cart") for _ in range(16)]
    assert any(map(note, answers))
    assert "cart" not in stored(session)
