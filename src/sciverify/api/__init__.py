"""The functions and classes that `sciverify` exports."""
