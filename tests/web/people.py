"""People at a real browser. `--screenshots DIR` keeps pictures of what they see."""

import time

from selenium.common import StaleElementReferenceException
from selenium.webdriver import ActionChains
from selenium.webdriver.common.by import By
from selenium.webdriver.support.ui import WebDriverWait

PHONE = {"width": 375, "height": 740, "phone": True}
#: Near its top, a square is much wider than a circle.
SHAPES_ON_PAGE = """
return [...document.querySelectorAll(arguments[0])].map((image) => {
  const canvas = new OffscreenCanvas(480, 260).getContext("2d");
  canvas.drawImage(image, 0, 0);
  const row = canvas.getImageData(0, 56, 480, 1).data;
  const coloured = row.filter((value, at) => at % 4 === 2 && value !== row[2]).length;
  return coloured < 80 ? "circle" : "square";
});
"""


class Person:
    def __init__(self, browser, link, folder):
        self.browser, self.folder = browser, folder
        browser.implicitly_wait(0)
        browser.get(link)

    def until(self, condition):
        ignored = [StaleElementReferenceException]
        return WebDriverWait(self.browser, 30, 0.05, ignored).until(lambda _: condition())

    def all(self, selector):
        return self.browser.find_elements(By.CSS_SELECTOR, selector)

    def sees(self, text):
        self.until(
            lambda: text in self.browser.execute_script("return document.body?.innerText ?? ''")
        )

    def click(self, label, within="body"):
        def try_once():
            for each in self.all(f"{within} :is(button, label, summary, a)"):
                if each.text.strip().startswith(label) and each.is_enabled():
                    self.browser.execute_script(
                        "arguments[0].scrollIntoView({block: 'center', behavior: 'instant'})", each
                    )
                    return each.click() or True
            return False

        self.until(try_once)

    def press(self, *keys):
        ActionChains(self.browser).send_keys(*keys).perform()

    def leaves_page_by(self, action):
        self.browser.execute_script("window.isOld = true")
        action()
        self.until(
            lambda: self.browser.execute_script(
                "return !window.isOld && document.readyState == 'complete'"
            )
        )

    def shapes(self, selector=".subject img"):
        self.until(lambda: [it for it in self.all(selector) if it.get_property("naturalWidth")])
        return self.browser.execute_script(SHAPES_ON_PAGE, selector)

    def looks_right(self, name):
        """Nothing overflows the screen, and the browser has refused nothing."""
        width = self.browser.execute_script("return document.documentElement.scrollWidth")
        assert width <= (PHONE["width"] if name.endswith("phone") else 1280)
        assert not (log := self.browser.get_log("browser")), log
        if self.folder:
            time.sleep(0.6)
            self.browser.save_screenshot(self.folder / f"{name}.png")
