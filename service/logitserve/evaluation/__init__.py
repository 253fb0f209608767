"""Quality figures and the HTML report."""
