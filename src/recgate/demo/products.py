"""What the synthetic bank sells."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Product:
    name: str
    category: str
    provider: str
    appeal: float
    """Its share of attention, other things being equal, relative to the other products."""
    typical_age: int
    fee: float
    """What a purchase earns the bank."""
    leads_to: tuple[str, ...] = ()
    min_tier: int = 0
    """The lowest income tier, 0 to 2, that may be offered it."""
    ages: tuple[int, int] = (18, 99)
    """The youngest and oldest that may be offered it."""


PRODUCTS = (
    Product("everyday_account", "accounts", "bank", 6, 30, 20, ("cashback_card", "easy_saver")),
    Product("student_account", "accounts", "bank", 6, 20, 5, ("starter_card", "student_loan"), 0, (18, 24)),
    Product("joint_account", "accounts", "bank", 3, 35, 25, ("first_home_mortgage", "life_cover")),
    Product("premium_account", "accounts", "bank", 3, 50, 120, ("premium_card", "managed_portfolio"), 2),
    Product("currency_account", "accounts", "bank", 2, 35, 40, ("travel_card", "travel_insurance")),
    Product("business_account", "accounts", "bank", 2, 42, 90, ("business_card", "business_loan"), 1),
    Product("starter_card", "cards", "card_partner", 4, 22, 15, ("cashback_card",), 0, (18, 34)),
    Product("cashback_card", "cards", "card_partner", 7, 36, 45, ("rewards_card", "instalment_plan")),
    Product("rewards_card", "cards", "card_partner", 4, 45, 60, ("travel_card", "premium_card"), 1),
    Product("travel_card", "cards", "card_partner", 4, 38, 70, ("travel_insurance", "currency_account"), 1),
    Product("premium_card", "cards", "card_partner", 2, 50, 180, ("travel_insurance",), 2),
    Product("business_card", "cards", "card_partner", 1, 42, 80, ("business_insurance",), 1),
    Product("easy_saver", "savings", "bank", 8, 38, 15, ("term_deposit", "goal_saver")),
    Product("goal_saver", "savings", "bank", 4, 28, 15, ("home_saver", "index_fund")),
    Product("home_saver", "savings", "bank", 3, 29, 20, ("first_home_mortgage",), 0, (18, 44)),
    Product("child_saver", "savings", "bank", 3, 38, 15, ("index_fund", "life_cover"), 0, (25, 99)),
    Product("term_deposit", "savings", "bank", 5, 60, 35, ("bond_fund", "notice_saver")),
    Product("notice_saver", "savings", "bank", 2, 58, 25, ("term_deposit",)),
    Product("overdraft", "loans", "bank", 4, 30, 40, ("personal_loan",)),
    Product("instalment_plan", "loans", "card_partner", 4, 28, 30, ("consolidation_loan",)),
    Product("personal_loan", "loans", "bank", 5, 38, 150, ("income_cover", "consolidation_loan")),
    Product("car_loan", "loans", "bank", 3, 40, 200, ("car_insurance",), 1),
    Product("student_loan", "loans", "bank", 3, 20, 60, ("overdraft",), 0, (18, 34)),
    Product("consolidation_loan", "loans", "bank", 2, 44, 170, ("goal_saver",), 0, (25, 99)),
    Product("business_loan", "loans", "bank", 1, 45, 400, ("business_insurance",), 1, (25, 99)),
    Product("first_home_mortgage", "mortgages", "bank", 3, 32, 600, ("home_insurance", "life_cover"), 1),
    Product("remortgage", "mortgages", "bank", 2, 47, 450, ("renovation_loan",), 1, (25, 64)),
    Product("renovation_loan", "mortgages", "bank", 2, 48, 250, ("home_insurance",), 0, (25, 99)),
    Product("equity_release", "mortgages", "bank", 1, 70, 500, ("annuity",), 0, (55, 99)),
    Product("home_insurance", "insurance", "insurer", 4, 48, 70, ("car_insurance",)),
    Product("car_insurance", "insurance", "insurer", 4, 42, 60, ("home_insurance",)),
    Product("travel_insurance", "insurance", "insurer", 4, 45, 20, ("currency_account",)),
    Product("business_insurance", "insurance", "insurer", 1, 45, 110, ("income_cover",), 1),
    Product("life_cover", "insurance", "life_insurer", 3, 42, 130, ("health_cover",), 0, (18, 64)),
    Product("health_cover", "insurance", "life_insurer", 4, 55, 110, ("life_cover",)),
    Product("income_cover", "insurance", "life_insurer", 1, 40, 80, ("pension_plan",), 0, (18, 64)),
    Product("index_fund", "investments", "fund_manager", 4, 38, 50, ("share_dealing", "pension_plan")),
    Product("bond_fund", "investments", "fund_manager", 2, 60, 50, ("managed_portfolio", "annuity")),
    Product("share_dealing", "investments", "fund_manager", 3, 36, 70, ("managed_portfolio",), 1),
    Product("managed_portfolio", "investments", "fund_manager", 2, 56, 350, ("premium_account",), 2),
    Product("pension_plan", "investments", "fund_manager", 3, 50, 140, ("bond_fund",), 0, (18, 64)),
    Product("annuity", "investments", "life_insurer", 2, 68, 300, ("health_cover",), 0, (55, 99)),
)
FEES = np.array([product.fee for product in PRODUCTS], np.int32)
