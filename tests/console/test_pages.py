"""What each page says, read in Chromium."""

import re
from urllib.parse import urlsplit

from playwright.sync_api import expect

from tests.console.world import MARKUP, TEXT, hostile
from tygel.console.links import agent_url, trigger_url

PHONE = {"width": 360, "height": 740}
NARROWEST_DESKTOP = {"width": 861, "height": 740}
STICKING_OUT = """() => [...document.querySelectorAll("main *:not(thead *, svg *)")]
    .filter((element) => element.getBoundingClientRect().right > document.documentElement.clientWidth + 1)
    .map((element) => element.outerHTML.slice(0, 200))"""


def test_every_link_leads_to_a_page(pages):
    assert {address: answer.status_code for address, answer in pages.items() if answer.status_code != 200} == {}
    kinds = {urlsplit(address).path.split("/")[1] for address in pages}
    assert kinds >= {"", "agent", "compare", "triggers", "decisions", "threats", "finding", "run", "control"}


def test_links_are_relative_so_that_a_proxy_may_add_a_prefix(pages):
    assert [address for address, answer in pages.items() if re.search('(href|src|action)="(/|http)', answer.text)] == []


def test_markup_stays_text_on_a_phone_and_nothing_is_asked_of_another_host(site, pages, new_tab):
    # Escaping must hold by itself, so the content security policy is not allowed to help.
    tab = new_tab(site, viewport=PHONE, bypass_csp=True)
    dialogs = []
    tab.page.on("dialog", lambda dialog: (dialogs.append(dialog.message), dialog.dismiss()))
    shown = ""
    for address in (address for address, answer in pages.items() if "marquee" in answer.text):
        page = tab.open(address)
        assert page.locator("marquee, main img, main script, [onerror]").count() == 0, address
        assert page.evaluate(STICKING_OUT) == [], address
        page.set_viewport_size(NARROWEST_DESKTOP)
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), address
        page.set_viewport_size(PHONE)
        shown += page.inner_text("main")
    fields = "agent environment tenant prompt_version pattern_id source content_hash consequence suite case excuse"
    assert [field for field in fields.split() if hostile(field) not in shown] == []
    assert (dialogs, tab.complaints) == ([], [])
    assert [url for url in tab.requests if not url.startswith(f"{site.public_url}/")] == []


def test_no_page_shows_injected_text_or_the_address_of_a_hook(pages):
    assert [address for address, answer in pages.items() if TEXT in answer.text or "hook-secret" in answer.text] == []


def test_a_finding_shows_its_source_pattern_hash_and_runs(site, new_tab):
    page = new_tab(site).open("/threats")
    row = page.locator("#findings tr", has_text="south-pattern_id").filter(has_text="blocked")
    for said in ("south-source", "south-content_hash"):
        expect(row).to_contain_text(said)
    row.get_by_role("link", name="2 runs").click()
    expect(page.locator("#runs tbody th")).to_have_text(["south-second", "south-first"])


def test_the_first_screen_of_a_phone_says_what_why_which_version_and_what_to_do(site, new_tab):
    trigger = site.trigger("doubled")
    page = new_tab(site, viewport=PHONE).open(trigger_url(trigger.id))
    for said in ("revoked", "support", trigger.summary, "bounded autonomy", "p-8", "Roll back to prompt p-7"):
        expect(page.locator("main").get_by_text(said).first).to_be_in_viewport()
    expect(page.locator("#what")).to_contain_text("Each write needs approval")
    expect(page.locator("#what")).to_contain_text("No action or autonomy refusal was reported under this cap")
    expect(page.locator("#next code")).to_contain_text(f"tygel restore {trigger.id}")
    expect(page.locator("#evidence")).to_contain_text(f"{trigger.evidence['k']} of {trigger.evidence['n']} runs")
    expect(page.locator("#evidence")).to_contain_text("wrong_answer")
    expect(page.locator("#chart .legend")).to_contain_text("prompt p-8")
    expect(page.locator("#deliveries")).to_contain_text("gateway: pending")
    expect(page.locator("#history")).to_contain_text("prompt_version p-7")

    page.get_by_role("link", name="Compare the two").click()
    expect(page.locator("#sides dd")).to_have_text(["prompt p-7", "prompt p-8"])
    expect(page.locator("#production tr", has_text="Failure").locator(".badge.warn")).to_have_text("higher")


def test_blockers_come_first_and_an_alert_on_a_capped_scope_is_folded_into_it(site, new_tab):
    tab = new_tab(site)
    rules = tab.open("/").locator(".trigger > small").all_inner_texts()
    assert [rule.split()[0] for rule in rules[:2]] == ["hijacked", "hijacked"]
    matters = tab.open(agent_url("support")).locator(".trigger")
    expect(matters).to_have_count(1)
    expect(matters).to_contain_text("Also flagged by failing")


def test_runs_in_flight_reviews_canaries_and_evaluations_are_where_one_would_look(site, new_tab):
    tab = new_tab(site)
    expect(tab.open(trigger_url(site.trigger("hijacked", agent="shared").id)).locator("#in-flight")).to_contain_text(
        "south-second"
    )
    page = tab.open("/decisions?agent=shared")
    expect(page.locator("#reviews h2")).to_have_text("1 review owed")
    page.locator("#reviews").get_by_role("link", name="accepted").click()
    expect(page.locator("#what code")).to_contain_text("tygel settle trg_")
    page = tab.open(agent_url("candidate"))
    expect(page.locator("#canaries tbody tr")).to_have_count(1)
    expect(page.locator("#evaluations")).to_contain_text("20 of 20")
    expect(tab.open(agent_url("shared")).locator("#evaluations .badge.bad")).to_have_text("1 failed")


def test_missing_data_never_looks_green(site, new_tab):
    tab = new_tab(site)
    page = tab.open("/")
    assert page.locator("#agents tr:has(.good) th a").all_inner_texts() == ["steady"]
    expect(page.locator("#agents tr", has_text="newcomer")).to_contain_text("insufficient evidence")
    silent = page.locator("#agents tr", has_text=f"{MARKUP}silent")
    expect(silent).to_contain_text("blind")
    expect(silent.locator("[data-label=Failed]")).to_have_text("no data")

    page = tab.open("/threats?agent=steady")
    expect(page.locator(".tile b")).to_have_text(["no data", "no data", "no data", "100%"])
    expect(page.locator("#findings")).to_contain_text("nothing is known")
    expect(tab.open(agent_url("support")).locator("#evaluations .notice")).to_contain_text("prompt p-8")
    expect(tab.open(agent_url("newcomer")).locator("#trends .legend")).to_contain_text("no runs")


def test_nothing_is_green_while_judging_has_stalled(site, new_tab, monkeypatch):
    tab = new_tab(site)

    def colour(selector):
        return tab.page.locator(selector).first.evaluate("element => getComputedStyle(element).color")

    tab.open("/")
    assert colour(".badge.good") != colour(".badge.missing")
    monkeypatch.setattr(site, "is_stalled", True)
    expect(tab.open("/").locator("#troubles")).to_contain_text("Judging has stalled")
    assert colour(".badge.good") == colour(".badge.missing")


def test_pages_work_without_scripts(site, new_tab):
    page = new_tab(site, java_script_enabled=False).open("/")
    page.get_by_label("Find an agent").fill("STEAD")
    page.keyboard.press("Enter")
    expect(page.locator("#agents tbody th a")).to_have_text(["steady"])
