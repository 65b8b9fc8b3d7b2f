"""How far does each observation move my result?"""
