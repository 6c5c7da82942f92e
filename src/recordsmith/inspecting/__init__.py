"""`inspect`: what is in these records?"""
