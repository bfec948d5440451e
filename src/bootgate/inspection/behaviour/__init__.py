"""What a site may rightly choose: record what nodes and pods get, and compare two records."""
