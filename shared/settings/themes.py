"""The languages, and the default themes of each, used when `[themes]` is empty."""

from typing import Literal

Language = Literal["en", "fr"]

DEFAULT_THEMES = {
    "en": {
        "delivery": "Delivery time, the carrier, tracking, a damaged or lost parcel",
        "price": "Prices, fees, discounts, value for money",
        "quality": "The product itself: quality, materials, durability, a defect",
        "support": "Customer service and staff: replies, helpfulness, waiting on the phone",
        "returns": "Returns, exchanges, refunds and warranty",
        "billing": "Payment, invoices, subscriptions, being charged wrongly",
        "usability": "How easy the app or website is to use: navigation, search, design",
        "bugs": "The app or website crashes, freezes, fails to log in or shows an error",
    },
    "fr": {
        "livraison": "Le délai de livraison, le transporteur, le suivi, un colis abîmé ou perdu",
        "prix": "Les prix, les frais, les promotions, le rapport qualité-prix",
        "qualite": "Le produit lui-même : qualité, matière, solidité, un défaut",
        "service_client": "Le service client et le personnel : réponses, amabilité, attente",
        "retours": "Les retours, les échanges, les remboursements et la garantie",
        "facturation": "Le paiement, les factures, l'abonnement, un prélèvement à tort",
        "ergonomie": "La facilité d'utilisation de l'application ou du site : navigation, design",
        "bugs": "L'application ou le site plante, se fige, refuse la connexion, affiche une erreur",
    },
}
