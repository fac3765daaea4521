# shellcheck shell=bash

provide_browser() {
    require chromium chromium
    require chromedriver chromium-driver
}
