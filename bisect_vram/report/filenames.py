"""The reports' names in the output folder."""

HTML, MARKDOWN, JUNIT, ISSUE = "report.html", "report.md", "junit.xml", "issue.md"
INDEX, FEED = "index.html", "feed.xml"  # of a history
