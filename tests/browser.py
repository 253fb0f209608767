"""Headless browsers, for the tests of the page and the report."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from tests.servers import PATIENCE

MARKUP = '<img src=x onerror="document.title=1"></script><b>&amp;\''


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        yield browser
        browser.close()


@contextmanager
def firefox():
    """Through Selenium, since Playwright drives only its own build."""
    from selenium import webdriver

    driver_path = shutil.which("geckodriver")
    assert driver_path, "geckodriver is not on PATH"  # Selenium would try to download it.
    options = webdriver.FirefoxOptions()
    options.binary_location = shutil.which("firefox-esr") or shutil.which("firefox")
    options.add_argument("-headless")
    with webdriver.Firefox(options, webdriver.FirefoxService(driver_path)) as driver:
        driver.implicitly_wait(PATIENCE)
        yield driver


@contextmanager
def opened(browser, url, width=1000, path=""):
    """A tab that must raise no script error and ask for nothing beyond `url`."""
    page = browser.new_page(viewport={"width": width, "height": 600})
    page.set_default_timeout(1000 * PATIENCE)
    faults, requested = [], []
    page.on("pageerror", lambda error: faults.append(error.message))
    page.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
    page.on("request", lambda request: requested.append(request.url))
    page.goto(url + path)
    yield page
    page.close()
    assert faults == []
    assert [each for each in requested if not each.startswith((url, "data:", "blob:"))] == []


def overflows(page):
    return page.evaluate("document.documentElement.scrollWidth > innerWidth")
