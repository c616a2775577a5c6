"""`doctor`: diagnoses releases, repairs them, and gives advice on Helm's errors."""
