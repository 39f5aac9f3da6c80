"""The reports' names in the output folder."""

HTML, MARKDOWN, JUNIT, ISSUE = "report.html", "report.md", "junit.xml", "issue.md"
