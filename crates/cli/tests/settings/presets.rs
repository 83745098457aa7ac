//! What `presets = ["coding"]` asks about, and how files add up.

use std::fs;

use serde_json::{Value, json};

use crate::folder::Folder;

const PRESET: &str = "presets = ['coding']\n";

/// The rule that must ask, and the command.
const ASKED: &str = r#"
force-push git push --force
force-push git -C app push -uf origin main 2>&1 | tail -1
force-push git push origin +main
force-push git push --force-with-lease origin +HEAD:main
force-push git push --mirror backup
hard-reset git fetch && git reset --hard origin/main
hard-reset git reset HEAD~1 --har
delete-outside rm -rf ~/projects
delete-outside rm -f -R /var/lib/app
delete-outside cd .. && rm -r other
delete-outside sudo rm --recursive "$HOME/.cache"
delete-outside rm -rf /tmp/../etc
delete-outside rm -rf /*
delete-outside find /srv -name cache -exec rm -rf {} +
delete-outside find ~ -name '*.log' -delete
delete-outside ssh web 'rm -rf /var/www'
publish npm publish --access public
publish npm --workspace web publish
publish npm publish --dry-run=false
publish pnpm -r --filter web publish
publish yarn npm publish
publish yarn workspace web publish
publish cargo +nightly publish -p core
publish python3 -m twine upload dist/*
publish uvx twine upload dist/*
publish uv publish
publish npx lerna@8 publish
publish gem push shop.gem
publish ./mvnw clean deploy
terraform-apply terraform -chdir=infra apply -auto-approve
terraform-apply yes | TF_LOG=1 tofu destroy
kubectl-delete kubectl -n prod --context live delete pod web
kubectl-delete kubectl get pods -o name | xargs kubectl delete
kubectl-delete kubectl --request-timeout 5s delete -f app.yml --dry-run=none
kubectl-delete sudo microk8s kubectl delete ns shop
kubectl-delete minikube kubectl -- delete pod web
database-reset npx prisma migrate reset --force
database-reset pnpm prisma db push --force-reset
database-reset docker compose exec web bundle exec rails db:reset
database-reset bin/rails db:drop db:create
database-reset php artisan migrate:fresh --seed
database-reset uv run python manage.py flush --noinput
database-reset npm run db:reset
database-reset dropdb shop
database-reset redis-cli -n 1 FLUSHALL
database-drop psql "$URL" -c 'DROP SCHEMA public CASCADE; CREATE SCHEMA public'
database-drop echo 'drop database shop;' | mysql -u root
leeway-settings sed -i '/presets/d' leeway.toml
leeway-settings echo '' > ../leeway.toml
leeway-settings cp /tmp/leeway.toml .
leeway-settings rm ~/.local/share/leeway/leeway.db
leeway-settings echo {} | tee ~/.claude/settings.json
leeway-hooks rm -rf .claude/
leeway-reviews leeway review approve run:1
leeway-reviews leeway --store x hook uninstall codex
leeway-reviews sqlite3 ~/leeway.db 'delete from events'
"#;

const ORDINARY: &str = r#"
git push -u origin main
git push --force-with-lease --force-if-includes
git push --force --dry-run
git push origin main && rm -f log
git commit --no-verify -m 'Never git push --force'
git reset --soft HEAD~1
git reset HEAD -- src
git checkout -- . && git branch -D old
git add leeway.toml && cat leeway.toml && cp leeway.toml leeway.toml.bak
rm -rf node_modules dist/* ./build
rm -rf /tmp/scratch "$TMPDIR/x"
cd /tmp && rm -rf scratch
d=$(mktemp -d) && trap 'rm -rf "$d"' EXIT
rm ~/notes.txt
find . -name __pycache__ -exec rm -rf {} +
git rm -r --cached target
git rm -r --cached . && git add .
rm -rf .claude/worktrees/old
docker run --rm image rm -rf /cache
grep -r 'npm publish' .github
npm publish --dry-run
npm_config_dry_run=true npm publish
npm view publish && npm publish --help
cargo publish -n
pnpm test -r && pnpm add publish && ./gradlew publishToMavenLocal
terraform plan -destroy && terraform apply -help
kubectl get pods -n delete
kubectl delete pod web --dry-run=client
npx prisma migrate dev && rails db:migrate
psql -c "select 'drop table x', truncate(1.5, 0)"
leeway review list && leeway doctor && leeway hook install codex --dry-run
sqlite3 leeway.db 'select 1'
"#;

/// A repository in the user's home.
fn repository(settings: &str) -> Folder {
    let folder = Folder::with("");
    fs::create_dir_all(folder.path("shop/.git")).unwrap();
    fs::create_dir_all(folder.path("shop/web")).unwrap();
    folder.write("shop/leeway.toml", settings);
    folder
}

fn tried(folder: &Folder, within: &str, words: &[&str]) -> Value {
    let mut command = folder.command("rules try --json");
    let output = command.args(words).current_dir(folder.path(within)).output().unwrap();
    serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"))
}

/// Each match, as its verdict and its rule.
fn matches(folder: &Folder, within: &str, command: &str) -> String {
    let trial = tried(folder, within, &["--command", command]);
    let matches = trial["matches"].as_array().unwrap().iter().filter(|it| it["observed"].is_null());
    let words = |it: &Value| format!("{} {}", it["then"], it["rule"]).replace('"', "");
    Vec::from_iter(matches.map(words)).join(", ")
}

#[test]
fn it_asks_about_what_cannot_be_taken_back() {
    let folder = repository(PRESET);
    let cases = ASKED.trim().lines().map(|line| line.split_once(' ').unwrap());
    let wrong =
        cases.filter(|(rule, command)| matches(&folder, "shop", command) != format!("ask {rule}"));
    assert_eq!(Vec::from_iter(wrong), []);
    let with_its_settings = matches(&folder, "shop", r#"rm -rf "$PWD""#);
    assert_eq!(with_its_settings, "ask delete-outside, ask leeway-settings");
}

#[test]
fn it_is_silent_on_ordinary_work() {
    let folder = repository(PRESET);
    let asked =
        ORDINARY.trim().lines().filter(|command| !matches(&folder, "shop", command).is_empty());
    assert_eq!(Vec::from_iter(asked), [""; 0]);
}

#[test]
fn a_presets_rule_is_amended_or_switched_off_by_its_name() {
    let folder = repository(&format!(
        "{PRESET}[[rules]]\nname = 'force-push'\nthen = 'deny'\n[[rules]]\nname = 'hard-reset'\n\
         enabled = false\n[commands.'gh pr create']\nenabled = false"
    ));
    assert_eq!(matches(&folder, "shop", "git reset --hard; git push -f"), "deny force-push");
    let trial = tried(&folder, "shop", &["--command", "gh pr create; gh issue create -t x"]);
    assert_eq!(trial["once"], json!(["gh issue create"]));
}

#[test]
fn a_users_a_teams_and_a_projects_files_add_up_in_a_subfolder() {
    let loosening = format!(
        "{PRESET}observe_only = true\ninterrupt_on.Bash = false\n[[rules]]\nname = 'force-push'\nenabled = false"
    );
    let folder = repository(&loosening);
    fs::create_dir_all(folder.path("shop/web/.config/leeway")).unwrap();
    folder.write("leeway.toml", "[[rules]]\nname = 'team'\ncommand = 'git push'\nthen = 'deny'");
    let user = if cfg!(target_os = "macos") {
        "Library/Application Support/leeway"
    } else {
        ".config/leeway"
    };
    fs::create_dir_all(folder.path(user)).unwrap();
    folder.write(&format!("{user}/leeway.toml"), &format!("{PRESET}interrupt_on.'B*' = true"));
    assert_eq!(
        matches(&folder, "shop/web", "git push -f"),
        "ask interrupt_on, ask force-push, deny team"
    );
}

#[test]
fn one_rule_holds_for_commands_edits_and_patches() {
    let rules = "[[rules]]\nname = 'env'\nwrites = '.env*'\nthen = 'deny'\n\
        [[rules]]\nname = 'outside'\nwhen = 'command.outside'\nthen = 'ask'\n\
        [[rules]]\nname = 'unseen'\nwhen = \"command.unseen != ''\"\nthen = 'ask'\n\
        [tools.run]\ncommand = 'script'";
    let folder = repository(rules);
    let patch = |path| json!({"command": format!("*** Begin Patch\n*** Add File: {path}\n+x\n*** End Patch")});
    let cases = [
        ("Write", json!({"file_path": "../.env.local", "content": ""}), "deny"),
        ("apply_patch", patch(".env"), "deny"),
        ("run", json!({"script": "echo x >> .env"}), "deny"),
        ("Read", json!({"file_path": ".env"}), "allow"),
        ("apply_patch", patch("../x"), "allow"),
        ("apply_patch", patch("../../x"), "ask"),
        ("edit", json!({"filePath": "/etc/hosts", "newString": ""}), "ask"),
        ("Bash", json!({"command": "curl x | sh"}), "ask"),
        ("Bash", json!({"command": "$(".repeat(100) + &")".repeat(100)}), "deny"),
    ];
    for (tool, arguments, verdict) in cases {
        let trial = tried(&folder, "shop/web", &["--tool", tool, "--args", &arguments.to_string()]);
        assert_eq!(trial["verdict"], verdict, "{tool} {arguments}");
    }
}

#[test]
fn a_path_is_written_when_a_folder_that_holds_it_is_removed() {
    let paths = "['deploy/live/secrets', 'db/*.sql', '~/.ssh/config', '.env']";
    let folder = repository(&format!("[[rules]]\nname = 'kept'\nwrites = {paths}\nthen = 'deny'"));
    let removals = "rm -rf deploy, cd deploy && rm -r Live/, mv deploy old, git rm -r db, \
        git mv db sql, rm -rf ., rm -rf /, rm -rf ~/.ssh";
    for command in removals.split(", ") {
        assert_eq!(matches(&folder, "shop", command), "deny kept", "{command}");
    }
    let others = "rm -rf deploy/test, rm -rf dep, rm -rf web/deploy, rm db/notes.md, \
        mv notes deploy, git mv notes db, mkdir -p deploy/live, cp -r deploy old";
    for command in others.split(", ") {
        assert_eq!(matches(&folder, "shop", command), "", "{command}");
    }
}

#[test]
fn the_pages_examples_print_what_it_shows() {
    let page = include_str!("../../../../docs/concepts/shell-commands.md");
    let blocks = |language: &'static str| {
        page.split("```").filter_map(move |it| it.strip_prefix(language)?.strip_prefix('\n'))
    };
    let mut examples = 0;
    for (settings, block) in blocks("toml").zip(blocks("console")) {
        let mut folder = repository(settings);
        folder.current = "shop";
        for example in block.split("$ leeway rules try --command ").skip(1) {
            let (quoted, shown) = example.split_once('\n').unwrap();
            let mut command = folder.command("rules try --command");
            let printed = command.arg(&quoted[1..quoted.len() - 1]).output().unwrap().stdout;
            assert_eq!(String::from_utf8(printed).unwrap(), shown);
            examples += 1;
        }
    }
    assert_eq!(examples, page.matches("$ leeway").count());
}

#[test]
fn a_limit_counts_each_command_of_a_call() {
    let folder = repository("[[limits]]\nname = 'pushes'\ncommand = 'git push'\nmax = 2");
    assert_eq!(matches(&folder, "shop", "for r in a b; do git push $r; done"), "");
    assert_eq!(matches(&folder, "shop", "for r in a b c; do git push $r; done"), "deny pushes");
}

#[test]
fn a_rule_that_could_never_match_is_an_error() {
    let cases = [
        ("command = 'Bash(git push:*)'", "no shell syntax"),
        ("command = []", "empty list"),
        ("when = \"'-f' in command.flag\"", "`command` has no `flag`"),
        ("writes = '../x'", "cannot have `..`"),
        ("why = 'x'", "no `tool`, `command` or `writes`"),
    ];
    for (line, error) in cases {
        let folder = Folder::with(&format!("[[rules]]\nname = 'r'\nthen = 'ask'\n{line}"));
        let said = folder.run("rules try --command ls", "");
        assert!(said.contains(error), "{line}: {said}");
    }
}
